import lightning
import torch
from trainers import tiny


class Recorder(lightning.LightningModule):
    """Notes the examples that it is given."""

    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(1, 1)
        self.trained, self.validated = [], []

    def training_step(self, batch):
        self.trained += tiny.numbers(batch)
        return self.layer(torch.ones(1)).sum()

    def validation_step(self, batch):
        self.validated += tiny.numbers(batch)

    def predict_step(self, batch):
        return tiny.numbers(batch)

    def configure_model(self):
        """ModelParallelStrategy needs it to exist."""

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)


def trainer(saver=None, **options):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    return lightning.Trainer(
        accelerator="cpu", callbacks=saver, enable_checkpointing=bool(saver), **quiet, **options
    )
