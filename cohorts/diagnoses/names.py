"""The words in which data sets and pathologists give a diagnosis.

Entries are regular expressions over lower-case words, separated by commas. The keys are the
members of `Diagnosis`. A text is read only if all of its words are listed for one class, so that
"melanoma?", "r/o melanoma" and "nevus or melanoma" are never taken for a diagnosis.
"""

NAMES = {
    "MEL": """mel, mm, mis, ssmm?, lmm, melanoma, lentigo maligna,
        malignant melanocytic proliferations""",
    "NV": "nv, nev, mole, na?ev(?:us|i)",
    "BCC": "bcc, basal cell carcinoma",
    "AKIEC": """akiec, ak, ack, scc, sccka, bod, (?:solar or actinic|actinic|solar) keratos[ie]s,
        bowen(?: ?s)? disease, intraepi(?:thelial|dermal) carcinoma, squamous cell carcinoma,
        keratoacanthoma""",
    "BKL": """bkl, sk, sek, lplk, lentigo,
        (?:benign|seborrho?eic|lichenoid|lichen planus like) keratos[ie]s""",
    "DF": "df, dermatofibroma",
    "VASC": """vasc, vascular, (?:ha?em|lymph)?angioma, angiokeratoma, pyogenic granuloma,
        arterio ?venous malformation, soft tissue proliferations vascular""",
    "BENIGN": """benign, ben oth, inf, scar, cafe au lait macule, neurofibroma, melanosis,
        sebaceous hyperplasia, melanotic macule, epidermal na?evus, na?evus sebaceo?us,
        na?evus comedonicus, (?:clear|large) cell acanthoma, porokeratosis, verruca, molluscum,
        (?:infundibular or epidermal|epidermal|epidermoid|pilar) cyst,
        trichilemmal or isthmic catagen or pilar cyst, fibroepithelial polyp, acrochordon,
        skin tag, fibroma, angiofibroma, lipoma, trichoblastoma, cylindroma, spiradenoma, poroma,
        hidradenoma, juvenile xanthogranuloma, mastocytosis, supernumerary nipple, exogenous,
        inflammatory or infectious diseases, collision only benign proliferations,
        soft tissue proliferations fibro histiocytic""",
    "OTHER_CANCER": """other cancer, mal oth, merkel cell (?:carcinoma|proliferation),
        kaposi(?: s)? sarcoma, atypical fibroxanthoma, sebaceous carcinoma, angiosarcoma,
        dermatofibrosarcoma protuberans, malignant peripheral nerve sheath tumou?r,
        malignant epidermal proliferations, lymphocytic proliferations (?:b cell|t cell/nk),
        malignant (?:adnexal epithelial|soft tissue) proliferations [a-z ]+,
        skin metastasis of internal solid cancer non hematological""",
}

# Words that narrow a name down, and may stand before or after it.
SUBTYPES = {
    "MEL": """malignant, cutaneous, primary, invasive, in situ, metastatic, metastasis, nodular,
        acral, lentiginous, superficial spreading, desmoplastic, amelanotic, na?evoid, spitzoid,
        mucosal, subungual, recurrent""",
    "NV": """benign, melanocytic, common, compound, junctional, dermal, intradermal, congenital,
        blue, spitz, reed, reed or spitz, or clark, clark(?: s)?, halo, acral, dysplastic,
        atypical, combined, recurrent, or persistent, lentiginous, spilus, cellular, balloon cell,
        deep penetrating, bap 1 deficient, of special anatomic site, meyerson, agminated,
        spindle cell, pigmented, irritated, inflamed, traumati[sz]ed""",
    "BCC": """nodular, superficial, pigmented, infiltrati(?:ng|ve), micronodular, sclerosing,
        morph(?:o?eic|eaform), invasive, recurrent""",
    "AKIEC": """in situ, invasive, cutaneous, bowenoid, hypertrophic, pigmented,
        (?:well|moderately|poorly) differentiated""",
    "BKL": "benign, pigmented, solar, ink spot, simplex, like, lesions?, irritated, inflamed",
    "DF": "benign, cellular, aneurysmal, ha?emosiderotic",
    "VASC": "benign, lesions?, cherry, capillary, hobnail",
    "BENIGN": "other, mucosal, hypertrophic, lesions?",
    "OTHER_CANCER": "cutaneous",
}
ANY_SUBTYPE = "nos"

# The rest of a pathologist's line. "#" stands for a measurement in millimetres.
_MELANOMA_REPORT = r"""breslow, thickness, depth, #, less than, more than, to, [<>≤≥=],
    (?:clark(?: s)?(?: level)?|level) (?:i{1,3}|iv|v|[1-5]), p?t(?:is|[1-4][ab]?),
    (?:non )?ulcerated, heavily pigmented, blue na?evus like,
    ulceration, regression, (?:radial|vertical) growth phase, na?evus associated,
    (?:arising (?:in|from)|associated with) (?:an? )?(?:congenital |dysplastic |compound )?na?evus,
    on chronically sun exposed skin or lentigo maligna melanoma"""
REPORT_WORDS = {
    "MEL": _MELANOMA_REPORT,
    "NV": """mild(?:ly)?, moderate(?:ly)?, severe(?:ly)?, to, (?:low|high) grade, atypia,
        dysplasia, cytologic(?:al)?, architectural, disorder, #""",
    "BCC": "ulcerated",
}
ANY_REPORT_WORD = """with, and, type, subtype, (?:in)?completely excised,
    (?:clear|free|negative|involved|positive) margins?, margins? (?:clear|free|involved)"""

# What a line may deny after it has named its class. No name may follow a denial, since in
# "negative for melanoma and carcinoma" it would be denied too.
DENIAL = "(?:no|without|negative for)(?: (?:evidence|signs?) of)?"
DENIED_OF_BENIGN = "melanoma, malignancy, atypia, dysplasia"
DENIED_OF_CANCER = "ulceration, regression, invasion, mitoses"

# Cells that say only that there is no diagnosis.
NO_DIAGNOSIS = ("", "-", "not biopsied", "no biopsy", "unbiopsied", "not excised", "no histology")
INDETERMINATE = """indeterminate, uncertain, borderline, aimp, meltump,
    atypical.* (?:proliferation|neoplasm|tumou?r)"""

# Published groups that fit no class, and what each counts as. The output says when one was used.
# ISIC 2024 gives the indeterminate a target of 0, and MILK10k files collisions under MAL_OTH.
CONVENTIONS = {
    "indeterminate melanocytic proliferations": "BENIGN",
    "indeterminate epidermal proliferations": "BENIGN",
    "collision at least one malignant proliferation": "OTHER_CANCER",
    "miscellaneous": "BENIGN",
}
# ISIC 2019's "none of the others". In a cell, the same letters could mean "unknown".
COLUMN_CONVENTIONS = {"unk": "BENIGN"}
# As the name of a column, these are more likely to mean something else.
NOT_CLASS_COLUMNS = ("mm", "mole", "scar")
# Class columns that leave one class out, and that class: ISIC 2017's.
IMPLIED_CLASSES = {frozenset({"melanoma", "seborrheic_keratosis"}): "NV"}
