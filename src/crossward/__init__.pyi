# The public API. lazy_loader reads this file at run time, and so do type checkers.
from .assertion.classifier import Classifier as Classifier
from .coding.coder import Coder as Coder
from .coding.results import Check as Check
from .coding.results import CodedNote as CodedNote
from .coding.results import CodedNotes as CodedNotes
from .coding.results import Evidence as Evidence
from .coding.results import Suggestion as Suggestion
from .errors import CrosswardError as CrosswardError
from .federation.simulation.run import simulate as simulate
from .icd.releases import Release as Release
from .icd.releases import ReleaseInfo as ReleaseInfo
from .icd.system import CodeSystem as CodeSystem
from .models.settings import Schedule as Schedule
from .models.settings import Settings as Settings
from .notes.columns import Layout as Layout
from .review.exporting import export_review as export_review
from .review.web.serving import serve_review as serve_review
from .selection.run import pick as pick
from .tasks.evaluate.ablation import compare as compare
from .tasks.evaluate.assertion import AssertionEvaluation as AssertionEvaluation
from .tasks.evaluate.coding import Evaluation as Evaluation
from .tasks.evaluate.run import evaluate as evaluate
from .tasks.mentions.run import mentions as mentions
from .tasks.releases import install_release as install_release
from .tasks.releases import list_releases as list_releases
from .tasks.train.run import TrainingResult as TrainingResult
from .tasks.train.run import train as train
from .transfer.distance.run import distance as distance
from .transfer.forecast.forecasting import Forecast as Forecast
from .transfer.forecast.forecasting import forecast as forecast
from .transfer.maps import map_texts as map_texts
from .transfer.study.running import study as study
from .transfer.study.running import study_from_pairs as study_from_pairs

__version__: str
