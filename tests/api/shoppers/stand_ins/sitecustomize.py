"""Python runs this at start when its folder is on PYTHONPATH: see `use_stand_ins`."""

from recsys_plugin.vision.models import Models
from tests.api.shoppers.scenes import painted_model
from tests.support.fake_encoder import FakeEncoder

_make = Models.__init__
Models.__init__ = lambda models, settings: _make(models, settings, FakeEncoder(), painted_model())
