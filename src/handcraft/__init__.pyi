from .data.images import read_image as read_image
from .detect.detections import Detections as Detections
from .errors import HandcraftError as HandcraftError
from .errors import HandcraftWarning as HandcraftWarning
from .kernels.threads import set_threads as set_threads
