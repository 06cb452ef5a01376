"""Plain explanations of the words that reports use, each given where the word first appears."""

import re
from collections.abc import Mapping

TERMS = {
    # Lesions and the clinic
    "lesion": "One mole or other spot on the skin.",
    "in situ": "Still confined to the top layer of the skin, where excision nearly always cures.",
    "invasive": "Grown below the top layer of the skin. The thicker it is, the more dangerous.",
    "needless excision": "Cutting out a lesion that proves harmless (benign).",
    "benign": "Harmless.",
    "BCC": "Basal cell carcinoma.",
    "AKIEC": "Actinic keratosis or intraepithelial carcinoma.",
    "BKL": "Benign keratosis.",
    "NV": "Nevus, or mole.",
    "DF": "Dermatofibroma.",
    "VASC": "Vascular lesion.",
    "monitor": "Keep an image of a lesion, and compare the lesion with it at an extra visit.",
    "dismiss": "Leave a lesion alone until the next routine visit.",
    "recall": "An extra visit, at which only the monitored lesions are examined.",
    "caught": "Excised because the policy chose to excise it.",
    "missed": "Still in place at the end, and not being monitored.",
    "self-detected": "Found by the patient before the clinic removed it.",
    "averted": "Never started, because the mole that it would have grown in was excised first.",
    "censored": "Left in place when its record stops, so what followed is unknown.",
    "months undetected": "The mean time from a melanoma's start to its removal, the patient's "
    "death or the end of surveillance.",
    "horizon": "The day on which simulated surveillance ends.",
    "stage": "How far a melanoma has advanced, from in situ to IV (spread to other organs).",
    # Policies
    "reward": "Points that weigh harms against each other, such as a missed melanoma against a "
    "needless excision. Higher is better. They are a judgement of value, not money or health.",
    "score": "The AI's number for a lesion. A higher one is more suspicious of melanoma.",
    "cut-off": "The score from which a lesion is acted on.",
    "Q-network": "A neural network that has learnt what each action is worth.",
    "paired difference": "The difference between two strategies on the very same patients.",
    # Accuracy
    "AUC": "The chance that a melanoma scores higher than another lesion: 1 is perfect, and 0.5 "
    "is no better than a coin.",
    "ROC area": "The mean of sensitivity and specificity at one cut-off. It is not the AUC.",
    "sensitivity": "The share of the real cases that are picked out.",
    "sensitivity analysis": "Repeating an analysis with other values for its settings.",
    "specificity": "The share of the other lesions that are rightly left alone.",
    "mean recall": "The share right in each class of lesion, averaged over the classes.",
    "mismanaged": "Said of a cancer that is taken for benign, or a melanoma that is only treated "
    "locally.",
    "observed to expected": "The cases that occurred, over the number that the scores predict.",
    "Brier score": "The mean squared error of the predicted risks. Lower is better.",
    "predictive value": "The share of positive calls, or of negative ones, that are right.",
    "fold": "One of several groups of patients, each judged by what was fitted on the others.",
    "decision curve": "True positives less false ones, weighed by the risk at which you would act.",
    "entropy": "How unsure an answer is. It is 0 when one answer has all the probability.",
    "SD": "Standard deviation, a measure of spread.",
    "MAE": "Mean absolute error.",
    "RMSE": "Root mean square error, which gives large errors more weight.",
    "limits of agreement": "The range that holds about 95% of the differences.",
    # The model
    "held-out": "Set aside, and not used in the fitting.",
    "predictive interval": "The range in which 95% of simulated clinics of the real size fall.",
    "prior": "What was believed of a setting before calibration.",
    "posterior": "What is believed of a setting after calibration.",
    # Health economics
    "QALY": "A quality-adjusted life year: one year in full health, or longer in worse health.",
    "ICER": "The extra cost of a strategy for each QALY that it gains.",
    "willingness to pay": "The most that the health system would pay for one QALY.",
    "net benefit": "Health gained, valued at the willingness to pay, less costs. Higher is better.",
    "dominated": "Beaten on both cost and health, by another strategy or by a mix of two.",
    "frontier": "The strategies that are best at some willingness to pay.",
    "discounted": "With later years counted for less, at a yearly rate.",
    "budget impact": "The extra spending in each year, for a whole population.",
    "base case": "The analysis with every setting at its stated value.",
    "draw": "One set of plausible values for the uncertain settings, picked at random.",
    "Monte Carlo": "Due to simulating a limited number of patients. More patients shrink it.",
    "EVPI": "What it would be worth to remove all uncertainty before choosing a strategy.",
    "EVPPI": "What it would be worth to remove the uncertainty in some settings alone.",
    "EVSI": "What a study of a given size would be worth before choosing a strategy.",
    "net benefit of sampling": "What a study is worth to everyone it could serve, less its cost.",
    "virtual trial": "A randomised trial that is simulated once in each draw.",
    "standard error": "How far an estimate is likely to be out, through chance alone.",
}


class Glossary:
    """Follows a reader through a text, and explains each term once."""

    def __init__(self, terms: Mapping[str, str]) -> None:
        self._unexplained = {term.lower(): (term, meaning) for term, meaning in terms.items()}
        # The longest first, so that "mean recall" is not taken for "recall".
        words = "|".join(map(re.escape, sorted(terms, key=len, reverse=True)))
        self._pattern = re.compile(rf"(?<![\w.-])({words})(?:s|e?d|ing)?(?![\w=-]|\.\w)", re.I)

    def new_in(self, *texts: str) -> dict[str, str]:
        """Return the meaning of each term that appears here for the first time."""
        found = (word.lower() for word in self._pattern.findall("\n".join(texts)))
        new = [self._unexplained.pop(word) for word in found if word in self._unexplained]
        return {term[0].upper() + term[1:]: meaning for term, meaning in new}


def named_in(text: str, descriptions: Mapping[str, str]) -> dict[str, str]:
    """Return the descriptions of the strategies that a text names."""
    return {
        name: description
        for name, description in descriptions.items()
        if re.search(rf"(?<!\S){re.escape(name)}[.,:;]?(?!\S)", text)
    }
