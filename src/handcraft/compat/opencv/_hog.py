"""`cv2.HOGDescriptor`."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from handcraft.compat.opencv._arguments import byte_image, file_name, size, whole_rows
from handcraft.compat.opencv._groups import grouped, or_empty
from handcraft.compat.opencv._hog_file import read_hog, write_hog
from handcraft.compat.opencv._hog_gradient import pixel_votes
from handcraft.compat.opencv._hog_levels import pyramid_hits
from handcraft.compat.opencv._hog_parameters import MAX_SIDE, NAMES, Parameters, Svm
from handcraft.compat.opencv._hog_windows import descriptors_at, grid_descriptors, grid_hits, window_grid
from handcraft.compat.opencv._mean_shift import mean_shift_groups
from handcraft.core.arguments import real_number
from handcraft.core.errors import HandcraftError, MissingFileError
from handcraft.core.files import PathLike
from handcraft.kernels.buffers import Array
from handcraft.models.load import BUNDLED
from handcraft.opencv.grouping import clip_groups

PEOPLE_WEIGHTS = BUNDLED / "people-hog-weights.npy"


def _parameter(name: str) -> Any:
    return property(lambda self: getattr(self._state[0], name))


class HOGDescriptor:
    """Dalal and Triggs's descriptor and detector, with OpenCV's results.

    Takes nothing, a file name, or `winSize, blockSize, blockStride, cellSize, nbins` and then perhaps `derivAperture,
    winSigma, histogramNormType, L2HysThreshold, gammaCorrection, nlevels, signedGradient`. As in OpenCV, gamma
    correction is on if nothing is given, and otherwise off unless asked for.
    """

    winSize = _parameter("winSize")
    blockSize = _parameter("blockSize")
    blockStride = _parameter("blockStride")
    cellSize = _parameter("cellSize")
    nbins = _parameter("nbins")
    derivAperture = _parameter("derivAperture")
    winSigma = _parameter("winSigma")
    histogramNormType = _parameter("histogramNormType")
    L2HysThreshold = _parameter("L2HysThreshold")
    gammaCorrection = _parameter("gammaCorrection")
    nlevels = _parameter("nlevels")
    signedGradient = _parameter("signedGradient")

    def __init__(self, *values: Any, filename: PathLike | None = None, **named: Any) -> None:
        # One attribute, so that other threads never see half a load.
        self._state: tuple[Parameters, Svm | None] = Parameters(gammaCorrection=True), None
        if len(values) == 1 and not named and not isinstance(values[0], tuple | list | np.ndarray):
            filename, values = values[0], ()
        if values or named:
            # OpenCV's keywords are `_winSize` and so on.
            given = {name.removeprefix("_"): value for name, value in named.items()}
            if filename is not None or len(values) > len(NAMES) or not set(given) <= set(NAMES[len(values) :]):
                raise HandcraftError(f"HOGDescriptor takes a file name, or each of these once: {', '.join(NAMES)}")
            self._state = Parameters(*values, **given), None
        elif filename is not None and not self.load(filename):
            if Path(filename).is_file():
                raise HandcraftError(f"{filename}: holds no HOGDescriptor")
            raise MissingFileError(f"{filename}: no such file")

    @staticmethod
    def getDefaultPeopleDetector() -> Array:
        """3,781 weights for the default window. They are handcraft's own, for research use; see their model card."""
        return np.load(PEOPLE_WEIGHTS, allow_pickle=False)

    @staticmethod
    def getDaimlerPeopleDetector() -> Array:
        raise HandcraftError(
            "the Daimler people detector is not available, since handcraft ships none of OpenCV's weights. "
            "Use getDefaultPeopleDetector() with the 64x128 window, or give setSVMDetector weights saved from OpenCV 4"
        )

    @property
    def svmDetector(self) -> Any:
        svm = self._state[1]
        return () if svm is None else svm.listed.copy()

    def setSVMDetector(self, svmdetector: Any) -> None:
        parameters = self._state[0]
        self._state = parameters, parameters.svm(svmdetector)

    def checkDetectorSize(self) -> bool:
        """Always true, since weights of the wrong length are never accepted."""
        return True

    def getDescriptorSize(self) -> int:
        return math.prod(self._state[0].shape)

    def getWinSigma(self) -> float:
        return self._state[0].sigma

    def save(self, filename: PathLike, objname: str = "") -> None:
        write_hog(Path(file_name(filename)), objname, *self._state)

    def load(self, filename: PathLike, objname: str = "") -> bool:
        """False if there is no such file or node. A damaged file raises an error."""
        path = Path(file_name(filename))
        state = read_hog(path, objname) if path.is_file() else None
        self._state = state or self._state
        return state is not None

    def compute(self, img: Any, winStride: Any = None, padding: Any = None, locations: Any = None) -> Array:
        """The descriptors of all windows, or of those with their corners at `locations`, in one flat float32 array."""
        parameters, pixels = self._state[0], byte_image(img)
        grid = window_grid(parameters, winStride, padding, parameters.cellSize)
        if locations is None or not len(corners := whole_rows("locations", locations, 2)):
            return grid_descriptors(pixels, parameters, grid)
        return descriptors_at(pixels, parameters, grid, corners)[0].reshape(-1)

    def computeGradient(
        self, img: Any, grad: Any = None, angleOfs: Any = None, paddingTL: Any = None, paddingBR: Any = None
    ) -> tuple[Array, Array]:
        """Each pixel's two votes, and their bins. `grad` and `angleOfs` are filled too, if they have the right form."""
        before, after = size("paddingTL", paddingTL, 0, MAX_SIDE), size("paddingBR", paddingBR, 0, MAX_SIDE)
        results = pixel_votes(byte_image(img), self._state[0], before, after)
        for out, result in zip((grad, angleOfs), results, strict=True):
            if isinstance(out, np.ndarray) and (out.shape, out.dtype) == (result.shape, result.dtype):
                out[...] = result
        return results

    def detect(
        self, img: Any, hitThreshold: float = 0, winStride: Any = None, padding: Any = None, searchLocations: Any = None
    ) -> tuple[Any, Any]:
        """The corners and scores of the windows that score at least `hitThreshold`, at the image's own scale."""
        (parameters, svm), pixels = self._state, byte_image(img)
        grid = window_grid(parameters, winStride, padding, parameters.cellSize)
        threshold = real_number("hitThreshold", hitThreshold, -math.inf)
        corners = whole_rows("searchLocations", searchLocations, 2)
        if svm is None:
            return (), ()
        if not len(corners):
            corners, scores = grid_hits(pixels, grid, svm, threshold)
            return or_empty(corners.astype(np.int32), scores)
        descriptors, inside = descriptors_at(pixels, parameters, grid, corners)
        scores = (descriptors @ svm.listed[: svm.template.size]).astype(np.float64) + svm.bias
        hits = inside & (scores >= threshold)
        return or_empty(corners[hits], scores[hits])

    def detectMultiScale(
        self,
        img: Any,
        hitThreshold: float = 0,
        winStride: Any = None,
        padding: Any = None,
        scale: float = 1.05,
        groupThreshold: float = 2.0,
        useMeanshiftGrouping: bool = False,
        *,
        finalThreshold: float | None = None,
    ) -> tuple[Any, Any]:
        """int32 (n, 4) boxes and their scores. `finalThreshold` is the older name of `groupThreshold`."""
        (parameters, svm), pixels = self._state, byte_image(img)
        grid = window_grid(parameters, winStride, padding, parameters.blockStride)
        threshold, factor = real_number("hitThreshold", hitThreshold, -math.inf), real_number("scale", scale, 0)
        needed = groupThreshold if finalThreshold is None else finalThreshold
        needed = real_number("groupThreshold", needed, -(2**31), 2**31)
        if svm is None:
            return (), ()
        boxes, scores, scales = pyramid_hits(pixels, grid, svm, threshold, factor, parameters.nlevels)
        if useMeanshiftGrouping:
            groups = mean_shift_groups(boxes, scores, scales, parameters.winSize, needed)
        else:
            groups = grouped(boxes, scores, int(needed), single=False)
        boxes, _, scores = clip_groups(groups, (pixels.shape[1], pixels.shape[0]))
        return or_empty(boxes, scores)
