"""The version of each file format. Every release reads all earlier versions."""

from nnalg.support.errors import NnalgError, brief

NNX = NPZ = ONNX = 1


def require_readable(version: str, newest: int) -> None:
    if version in map(str, range(1, newest + 1)):
        return
    if version.isdecimal() and version.strip("0"):
        raise NnalgError(
            f"it has format version {version[:20]}, and this nnalg reads up to version {newest}. "
            "Upgrade nnalg to open it."
        )
    raise NnalgError(f"its format version is {brief(version)}, so it is damaged. Save it again.")
