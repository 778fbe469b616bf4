"""ONNX models, exact CTC decoding, NMS, sorts and reductions, on this computer or on a simulated IPU.

Every call takes NumPy arrays, PyTorch tensors on the CPU, or anything else with DLPack or the array
interface. It never changes them, releases the GIL while it works, and gives the bits that the `popsim`
command does.

>>> import popsim
>>> popsim.topk([0.1, 0.7, 0.2], 2).indices
array([1, 2])

Inside `simulate`, the same calls run on a model of a tiled machine, and leave their profiles:

>>> with popsim.simulate("mk2") as machine:
...     popsim.sort([3, 1, 2])
array([1, 2, 3])
>>> machine.profiles[0].cycles.total > 0
True
"""

from ._ctc import CtcDecoder, CtcStream, LanguageModel
from ._detection import Detections, batched_nms, detect, nms, suppress
from ._device import Machine, get_num_threads, set_num_threads, simulate
from ._general import TopK, argsort, evaluate, reduce, sort, topk
from ._hypothesis import Hypothesis, Word, subtitles
from ._indexing import cumsum, gather, pad, scatter
from ._native import TileMemoryError, __version__
from ._networks import Model, Port, matmul
from ._profile import Cycles, Memory, Profile
from ._sweep import SweepRow, sweep
from ._target import Target

__all__ = [
    "CtcDecoder",
    "CtcStream",
    "Cycles",
    "Detections",
    "Hypothesis",
    "LanguageModel",
    "Machine",
    "Memory",
    "Model",
    "Port",
    "Profile",
    "SweepRow",
    "Target",
    "TileMemoryError",
    "TopK",
    "Word",
    "__version__",
    "argsort",
    "batched_nms",
    "cumsum",
    "detect",
    "evaluate",
    "gather",
    "get_num_threads",
    "matmul",
    "nms",
    "pad",
    "reduce",
    "scatter",
    "set_num_threads",
    "simulate",
    "sort",
    "subtitles",
    "suppress",
    "sweep",
    "topk",
]
