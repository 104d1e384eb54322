"""How to train."""

from dataclasses import dataclass, replace
from enum import StrEnum

from crossward.errors import CrosswardError

NO_ENCODER = "none"
DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
PUBMED_BERT = "microsoft/BiomedNLP-BiomedBERT-base-uncased-abstract-fulltext"
SCIBERT = "allenai/scibert_scivocab_cased"


class Task(StrEnum):
    CODES = "codes"
    ASSERTION = "assertion"


class Recipe(StrEnum):
    DEFAULT = "default"
    PAPER = "paper"


class Purpose(StrEnum):
    """What rows are picked for."""

    TRAINING = "training"
    FORECAST = "forecast"
    DIVERSITY = "diversity"


class Vary(StrEnum):
    """What differs between the models of a comparison."""

    ENCODER = "encoder"
    PREPROCESSING = "preprocessing"
    ATTENTION = "attention"
    TEXT = "text"


@dataclass(frozen=True, slots=True)
class Settings:
    """What is left as None, the recipe decides."""

    recipe: Recipe | str = Recipe.DEFAULT
    encoder: str | None = None
    """A Hugging Face name, a folder, or `none`."""
    epochs: int | None = None
    seed: int = 0
    fine_tune: bool | None = None
    device: str | None = None
    batch_tokens: int = 4096
    """The most tokens in one training step."""
    cues: tuple[str, ...] = ()
    """Languages and cue files. Without any, the shipped language that the notes are in."""
    label_attention: bool = True
    """The paper's coder with its label attention, or with its linear head."""
    punctuation: bool = True
    chinese: bool = True
    """With `punctuation`, whether the paper's coder keeps these characters."""

    def __post_init__(self) -> None:
        if self.recipe not in list(Recipe):
            raise CrosswardError(f"There is no recipe called {self.recipe}. Use default or paper.")
        if self.batch_tokens < 1 or (self.epochs is not None and self.epochs < 1):
            raise CrosswardError("--epochs and --batch-tokens must be 1 or more.")
        if self.encoder == NO_ENCODER and (self.fine_tune or self.recipe == Recipe.PAPER):
            raise CrosswardError("--fine-tune and --recipe paper need an encoder. Name one, or leave --encoder out.")
        if self.recipe != Recipe.PAPER and not (self.label_attention and self.punctuation and self.chinese):
            raise CrosswardError("--no-attention, --no-punctuation and --no-chinese go with --recipe paper.")

    def with_encoder_for(self, task: Task | str) -> "Settings":
        """These settings, naming the recipe's own encoder if they name none."""
        papers = PUBMED_BERT if task == Task.CODES else SCIBERT
        return replace(self, encoder=self.encoder or (papers if self.recipe == Recipe.PAPER else DEFAULT_ENCODER))


class Averaging(StrEnum):
    FEDAVG = "fedavg"
    """Every weight by the sites' notes, as in the paper."""
    BY_CODE = "by-code"
    """A code's own weights by the sites' notes that have it, and the rest as FedAvg."""


@dataclass(frozen=True, slots=True)
class Schedule:
    """How the sites train together. What is left as None, the recipe decides."""

    rounds: int | None = None
    averaging: Averaging | str | None = None
    share_word_embeddings: bool = False
    """Whether the paper's coder trains, and so sends, the table whose changed rows show which words a site has."""
