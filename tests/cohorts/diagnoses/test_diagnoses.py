import time

import pytest
from hypothesis import given, strategies as st

from nevisim.cohorts.diagnoses.classes import Diagnosis
from nevisim.cohorts.diagnoses.phrases import named

PHRASES = {
    "MEL": """Melanoma in situ, superficial spreading|Invasive melanoma, Breslow 0.4 mm
        |melanoma (less than 0.76 mm)|melanoma (0.76 to 1.5 mm)|melanoma (more than 1.5 mm)
        |melanoma (in situ)|melanoma metastasis|Lentigo maligna|Lentigo maligna melanoma|MM
        |Melanoma in situ, Lentigo maligna type|Melanoma Invasive, Associated with a nevus
        |Malignant melanoma arising in a dysplastic naevus|SSM, Breslow 1,2mm, Clark level IV, pT2a
        |Nodular melanoma; no ulceration; margins clear.|Melanoma in situ, no evidence of invasion
        |Malignant melanocytic proliferations (Melanoma)|Melanoma, NOS|nevoid melanoma
        |Malignant melanoma, Breslow 1.2 mm, Clark IV|SSMM|Melanoma Invasive, Heavily pigmented
        |Melanoma Invasive, Blue nevus-like""",
    "NV": """melanocytic nevus|Junctional nevus, moderate atypia|reed or spitz nevus|clark nevus
        |Compound naevus, no evidence of melanoma|Nevus, Atypical, Dysplastic, or Clark|NEV
        |Severely dysplastic nevus, completely excised|Nevus, BAP-1 deficient|recurrent nevus
        |Intradermal nevus, negative for malignancy|Nevus, Recurrent or persistent
        |nevus 4 mm""",
    "BKL": """solar lentigo|lentigo NOS|SEK|Seborrhoeic keratosis, irritated|Ink-spot lentigo
        |benign keratosis-like lesions|Lichen planus like keratosis|pigmented benign keratosis""",
    "BCC": "Basal cell carcinoma, Infiltrating|nodular BCC, margins involved",
    "AKIEC": """ACK|SCCKA|Bowen's disease|Squamous cell carcinoma in situ, Bowens disease
        |Squamous cell carcinoma, Invasive, Keratoacanthoma-type|Solar or actinic keratosis""",
    "VASC": "vascular lesion|Hemangioma, Hobnail|Benign soft tissue proliferations - Vascular",
    "BENIGN": """melanosis|Benign - Other|BEN_OTH|INF|Epidermal nevus|café-au-lait macule
        |benign lesion
        |Collision - Only benign proliferations|Fibroma, Infundibular or epidermal cyst""",
    "OTHER_CANCER": "MAL_OTH|Lymphocytic proliferations - T-Cell/NK|Atypical fibroxanthoma",
}
AMBIGUOUS = """no melanoma|non-melanoma|melanoma?|r/o melanoma|malignant|unknown|UNK|melanoma -
    |no evidence of melanoma|negative for melanoma|melanoma excluded|melanoma: no|melanoma-free
    |melanoma negative|melanoma 0|melanoma (-)|history of melanoma|melanoma scar|suspected melanoma
    |scar, no residual melanoma|nevus vs melanoma|nevus or melanoma|nevus/melanoma|nevus, melanoma
    |nevus, cannot exclude melanoma|melanoma-like nevus|malignant blue nevus|benign melanoma
    |negative for melanoma and BCC|no ulceration and melanoma|lentigo, malignant|melanocytic
    |atypical Spitz tumour|MELTUMP|atypical lentigo|melanoma, no evidence of malignancy|0.4 mm
    |nevus with melanoma in situ|lentigo maligna vs solar lentigo|melanoacanthoma
    |Breslow mm|thickness (mm)"""


def listed(text):
    return [phrase.strip() for phrase in text.split("|")]


@pytest.mark.parametrize("kind", PHRASES)
def test_known_phrases(kind):
    assert [one for one in listed(PHRASES[kind]) if named(one) is not Diagnosis[kind]] == []


def test_an_ambiguous_phrase_is_never_guessed():
    assert [phrase for phrase in listed(AMBIGUOUS) if named(phrase) is not None] == []


@given(
    st.sampled_from([phrase for text in PHRASES.values() for phrase in listed(text)]),
    st.sampled_from(["no {}", "not {}", "{}?", "possible {}", "{} ruled out", "negative for {}"]),
)
def test_a_denied_or_doubted_phrase_is_no_diagnosis(phrase, form):
    assert named(form.format(phrase)) is None


def test_a_column_about_melanomas_is_no_class():
    assert named("melanoma_in_situ", phrases=False) is Diagnosis.MEL
    assert named("melanoma_thickness", phrases=False) is None


@pytest.mark.parametrize("words", ["benign ", "to ", "reed or spitz ", "lentigo maligna ", "1"])
def test_repeated_words_take_no_time(words):
    named("")
    start = time.process_time()
    assert named(words * (190 // len(words)) + "?") is None
    assert time.process_time() - start < 0.2
