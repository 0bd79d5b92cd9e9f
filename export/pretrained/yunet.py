"""YuNet for any image size."""

import numpy as np

from edge_runtime.bundle.networks import Network
from edge_runtime.vision.warp import STANDARD_LANDMARKS
from edge_runtime.vision.yunet import YuNet
from export.drawn_face import drawn_face
from export.graphs import require_agreement
from export.pretrained.published import unpacked


def export_yunet(published: bytes) -> bytes:
    model = unpacked(published)
    sides = model.graph.input[0].type.tensor_type.shape.dim
    sides[2].dim_param, sides[3].dim_param = "height", "width"
    for output in model.graph.output:
        output.type.tensor_type.ClearField("shape")
    model.doc_string = (
        "input: (1, 3, H, W) float32 BGR 0-255, sides multiples of 32. "
        "Outputs: cls, obj, bbox and kps for strides 8, 16 and 32, cells in row order."
    )
    exported: bytes = model.SerializeToString()
    faces = YuNet(Network(exported)).detect(
        np.pad(drawn_face(), ((24, 24), (24, 24), (0, 0)), "edge")
    )
    found = faces[0].landmarks - 24 if faces else np.zeros(0)
    require_agreement("detector", found, STANDARD_LANDMARKS, tolerance=0.1)
    return exported
