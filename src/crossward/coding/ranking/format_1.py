"""The sources and features of models from release 0.1.0, whose folders do not name them. Never edit these lists."""

FORMAT_1_SOURCES = ("term", "rule", "phrase", "frequent", "attention")

_STRENGTHS = ("term", "phrase", "rule", "attention", "evidence")
FORMAT_1_FEATURES = (
    *(f"{source}.strength" for source in _STRENGTHS),
    *"""
    code.log_count code.unseen code.log_prior code.log_others_in_category code.share_of_category
    code.share_of_subcategory code.log_ancestor_count code.letter_term_precision code.is_category code.is_long
    code.billable code.unknown code.other code.unspecified code.sided code.has_children code.takes_seventh
    code.elsewhere code.log_term_matches code.log_term_false_positives code.term_precision code.term_recall

    term.coverage term.similarity term.max_relative_quality term.min_relative_quality term.log_weight term.log_words
    term.log_missing term.log_gap term.log_crossings term.inclusion term.index term.one_of_several term.other
    term.without term.denied term.clear term.precision_if_clear term.log_clear_mentions term.ever_denied
    term.of_other_code term.of_descendant

    phrase.precision phrase.recall phrase.log_notes phrase.relative_f1 phrase.words phrase.denied phrase.log_mentions
    phrase.max_precision phrase.log_squared_f1_sum phrase.max_precision_as_best_code phrase.overlaps_term

    attention.probability attention.peak attention.label_peak attention.top_weight attention.total_weight
    attention.weight_on_term attention.weight_on_phrase

    evidence.position evidence.log_spans evidence.historical evidence.uncertain evidence.negated evidence.family
    evidence.hypothetical rule.withheld note.log_words
    """.split(),  # noqa: SIM905
    *(f"{source}.margin_{group}" for group in ("overlap", "category", "overlap_in_category") for source in _STRENGTHS),
)

FORMAT_1_ADAPTED_FEATURES = (*FORMAT_1_FEATURES, *(f"site.{name}" for name in FORMAT_1_FEATURES), "site.is_candidate")
"""The features of a model that was adapted to one site of a federation."""
