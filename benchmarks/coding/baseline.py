"""TF-IDF and ridge regression, with its threshold chosen on a fifth of the training notes."""

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import precision_recall_curve
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import MultiLabelBinarizer

from crossward.metrics.coding import Outcome
from crossward.notes.splits import hold_out


def tfidf_outcomes(train, test):
    binarizer = MultiLabelBinarizer()
    truth, texts = (
        binarizer.fit_transform([note.codes for note in train]),
        np.array([note.text for note in train], object),
    )
    words = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(4, 4), min_df=2, sublinear_tf=True)
    model = make_pipeline(make_union(words, characters), KernelRidge(alpha=1.0))

    aside = hold_out(0.2, 0, [note.patient for note in train])
    scores = model.fit(texts[~aside], truth[~aside]).predict(texts[aside])
    precision, recall, thresholds = precision_recall_curve(truth[aside].ravel(), scores.ravel())
    threshold = thresholds[np.argmax((precision * recall / np.maximum(precision + recall, 1e-9))[:-1])]

    codes = binarizer.classes_
    return [
        Outcome(frozenset(note.codes), frozenset(codes[row >= threshold]), tuple(codes[np.argsort(-row)[:100]]))
        for note, row in zip(test, model.fit(texts, truth).predict([note.text for note in test]), strict=True)
    ]
