import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))

from http_double.launch import serve  # noqa: E402
from service import Service  # noqa: E402

serve(Service)
