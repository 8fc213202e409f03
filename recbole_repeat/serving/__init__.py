"""From a run folder to answers: in Python, in bulk, over HTTP and as ONNX."""
