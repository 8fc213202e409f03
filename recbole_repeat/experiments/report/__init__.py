"""A benchmark's outcomes as tables and plots, in HTML, Markdown, LaTeX and CSV."""
