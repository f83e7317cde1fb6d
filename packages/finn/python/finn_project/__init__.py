"""finn-project: takes a model from its ONNX file to an FPGA, through the site's job scripts."""
