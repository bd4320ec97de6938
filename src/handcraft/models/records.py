"""The only classes that a model file may name, and where each lives."""

_MODULES = {
    "detect.cascade.model": "Cascade",
    "detect.channels.model": "SoftCascade",
    "detect.frame": "WindowLayout",
    "detect.hog.template": "HogTemplate",
    "detect.refine": "Refiner",
    "detect.template": "Template",
    "encode.fisher": "FisherVector",
    "encode.pca": "PCA FittedPCA",
    "encode.pooling": "FittedPooling",
    "encode.vlad": "VLAD",
    "encode.words": "BagOfWords SpatialPyramid",
    "features.color.feature": "ColorHistogram",
    "features.haar.feature": "Haar",
    "features.hog.feature": "HOG",
    "features.sift.keypoints": "SIFT",
    "features.lbp.feature": "LBP",
    "features.sift.dense": "DenseSIFT",
    "features.spots": "Spots",
    "features.textons": "Textons",
    "learn.scorers": "Linear Trees Neighbours KernelMachine",
    "models.classifier": "Classifier Validation",
    "models.preprocessing": "Preprocessing Part",
    "models.window_detector": "WindowDetector",
    "models.index": "Index",
    "models.opencv_detector": "OpenCVDetector",
}
RECORD_MODULES = {name: f"handcraft.{module}" for module, names in _MODULES.items() for name in names.split()}

# Format 1's names for classes and fields that are now called otherwise.
RENAMED = {"Forest": "SoftCascade", "Frame": "WindowLayout", "Detector": "WindowDetector", "Framing": "Preprocessing"}
RENAMED |= {"pass_marks": "rejection_thresholds", "pass_mark": "rejection_threshold", "framing": "preprocessing"}
RENAMED |= {"alarms": "class_thresholds", "sharpness": "inverse_temperature"}
