"""A folder for `sys.path`, in which `onnxruntime` is Tenon's: as a module, and as an installed distribution."""
