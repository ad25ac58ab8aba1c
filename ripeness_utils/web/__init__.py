"""The grader as one web page, which runs its ONNX graph in the browser."""
