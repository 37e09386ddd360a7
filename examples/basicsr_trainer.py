"""BasicSR's own trainer on srdata's pairs: python examples/basicsr_trainer.py -opt train.yml

In train.yml, give `datasets: train` the type `SrdataDataset`, and a `pipeline`: a ready-made name, a pipeline file, or
the training file as it was. Real-ESRGAN's models also need `high_order_degradation: false`.
"""

from pathlib import Path

from basicsr.train import train_pipeline
from basicsr.utils.registry import DATASET_REGISTRY

import srdata.torch


@DATASET_REGISTRY.register()
class SrdataDataset(srdata.torch.PairDataset):
    def __init__(self, opt):
        source = srdata.open_source(opt["dataroot_gt"], lr=opt.get("dataroot_lq"))
        # BasicSR tells no dataset the epoch, so the seed is left out and every draw is fresh.
        pipeline = srdata.Pipeline(srdata.Pipeline.load(opt["pipeline"]).transforms)
        # RealESRGANModel sharpens its target by itself, so give it `target: hr_plain`.
        target = opt.get("target", "hr")
        super().__init__(source, pipeline, fields=[target] if target != "hr" else [], keys={target: "gt", "lr": "lq"})


if __name__ == "__main__":
    train_pipeline(str(Path.cwd()))
