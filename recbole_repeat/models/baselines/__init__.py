"""The models that the papers compare with. `docs/baselines.md` describes each."""
