"""The only classes that a model file may name, and where each lives."""

_MODULES = {
    "detect.cascade.model": "Cascade",
    "detect.channels.model": "Forest",
    "detect.linear": "HogTemplate",
    "detect.refine": "Refiner",
    "detect.template": "Template",
    "models.detector": "Detector",
    "models.opencv_detector": "OpenCVDetector",
}
RECORD_MODULES = {name: f"handcraft.{module}" for module, names in _MODULES.items() for name in names.split()}
