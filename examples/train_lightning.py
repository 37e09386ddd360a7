"""Train a small ×4 network under Lightning: python examples/train_lightning.py FOLDER_OF_PHOTOS

Give the Trainer more devices, or `fit` a `ckpt_path`, and nothing else changes.
"""

import sys

import lightning
import torch
from torch import nn

import srdata.torch
from srdata import recipes
from srdata import transforms as T


class Upscaler(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.network = nn.Sequential(
            nn.Conv2d(3, 32, 3, padding=1), nn.ReLU(), nn.Conv2d(32, 3 * 4 * 4, 3, padding=1), nn.PixelShuffle(4)
        )

    def training_step(self, batch):
        loss = nn.functional.l1_loss(self.network(batch["lr"]), batch["hr"])
        self.log("loss", loss, on_step=False, on_epoch=True, batch_size=len(batch["hr"]), sync_dist=True)
        return loss

    def validation_step(self, batch):
        psnr = srdata.torch.psnr(self.network(batch["lr"]).clamp(0, 1), batch["hr"], y=True, shave=4)
        # Ranks may differ in their number of images, and Lightning would round their mean number if it were an int.
        self.log("psnr", psnr.mean(), batch_size=float(len(psnr)), sync_dist=True)

    def on_train_epoch_end(self):
        scores = self.trainer.callback_metrics
        self.print(f"epoch {self.current_epoch}: loss {scores['loss']:.4f} psnr {scores['psnr']:.2f}")

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), lr=2e-3)


def main(source):
    patches = srdata.Pipeline([recipes.bicubic(4), T.RandomCrop(96), T.RandomFlip()], seed=0)
    training = srdata.torch.loader(source, patches, batch_size=8, repeats=-(-160 // len(source)))
    whole = srdata.Pipeline(recipes.bicubic(4))
    validation = srdata.torch.loader(source[:4], whole, shuffle=False, epoch=0)

    torch.manual_seed(0)
    trainer = lightning.Trainer(max_epochs=3, logger=False, enable_checkpointing=False, enable_progress_bar=False)
    trainer.fit(Upscaler(), training, validation)


if __name__ == "__main__":
    main(srdata.open_source(sys.argv[1]))
