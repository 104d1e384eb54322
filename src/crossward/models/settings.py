"""Training settings, and the choices that commands offer. The command line imports it, so it must stay light."""

from dataclasses import dataclass, replace
from enum import StrEnum

from crossward.errors import CrosswardError

NO_ENCODER = "none"
DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
PUBMED_BERT = "microsoft/BiomedNLP-BiomedBERT-base-uncased-abstract-fulltext"
SCIBERT = "allenai/scibert_scivocab_cased"


class Task(StrEnum):
    """What a model predicts: ICD codes for notes, or Yes, No or Maybe for mentions."""

    CODES = "codes"
    ASSERTION = "assertion"


class Recipe(StrEnum):
    """The training method: crossward's own, or the one in the published paper for the task."""

    DEFAULT = "default"
    PAPER = "paper"


class Purpose(StrEnum):
    """The reason for which `pick` selects rows to label."""

    TRAINING = "training"
    FORECAST = "forecast"
    DIVERSITY = "diversity"


class Vary(StrEnum):
    """The one thing that differs between the models that `compare` trains."""

    ENCODER = "encoder"
    PREPROCESSING = "preprocessing"
    ATTENTION = "attention"
    TEXT = "text"


@dataclass(frozen=True, slots=True)
class Settings:
    """How to train a model. The recipe chooses a value for each setting that is None.

    Args:
        recipe: `default`, or `paper` for the published method: the coding paper's for a coder, and the generalization
            paper's for an assertion model.
        encoder: A Hugging Face model name, a folder that holds such a model, or `none` to train without an encoder.
        epochs: The number of passes over the training data.
        seed: The random seed. On a CPU, the same seed gives the same model.
        fine_tune: Whether the encoder's weights are trained, or kept frozen.
        device: `cpu`, `cuda`, `cuda:1` or `mps`. By default, a GPU if there is one.
        batch_tokens: The maximum number of tokens in one training step. Lower it to save memory.
        cues: Languages and cue files, each extending those before it. By default, the notes' language is detected.
        label_attention: Whether the paper's coder uses label attention, or a linear head.
        punctuation: Whether the paper's coder keeps punctuation.
        chinese: Whether the paper's coder keeps Chinese characters.
    """

    recipe: Recipe | str = Recipe.DEFAULT
    encoder: str | None = None
    epochs: int | None = None
    seed: int = 0
    fine_tune: bool | None = None
    device: str | None = None
    batch_tokens: int = 4096
    cues: tuple[str, ...] = ()
    label_attention: bool = True
    punctuation: bool = True
    chinese: bool = True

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
        """A copy of these settings in which an `encoder` of None is replaced by the recipe's default for `task`."""
        published = PUBMED_BERT if task == Task.CODES else SCIBERT
        return replace(self, encoder=self.encoder or (published if self.recipe == Recipe.PAPER else DEFAULT_ENCODER))


class Averaging(StrEnum):
    """How the coordinator of a federation averages the sites' updates."""

    FEDAVG = "fedavg"
    """Each site counts in proportion to its number of notes, as in the coding paper."""
    BY_CODE = "by-code"
    """For one code's parameters, each site counts by its number of notes with that code. The rest use FedAvg."""


@dataclass(frozen=True, slots=True)
class Schedule:
    """How the sites of a federation train together. The recipe chooses a value for each setting that is None.

    Args:
        rounds: The number of rounds of local training and averaging.
        averaging: `fedavg` weights each site by its notes. `by-code` weights it, for each code's parameters, by its
            notes with that code.
        share_word_embeddings: Whether the paper's coder trains and sends its word embeddings. Their updates reveal
            which words a site's notes contain.
    """

    rounds: int | None = None
    averaging: Averaging | str | None = None
    share_word_embeddings: bool = False
