"""The two papers from Python, on arrays of cropped faces. docs/method/papers.md has an example."""

from edge_runtime.fusion.outliers import robust_covariance
from edge_runtime.methods.standard_face import standard_face
from training.papers.projections import TwoDLDA
from training.research.classifier import FaceClassifier

__all__ = ["FaceClassifier", "TwoDLDA", "robust_covariance", "standard_face"]
