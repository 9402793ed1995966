"""What each example's study says beyond its table and prices. The costs are illustrations, not clinical advice."""

from engine.model.costs import Costs
from engine.model.study import Derived, Label, PracticeForm, PracticeRule, ReportStyle, Review, Study
from engine.model.table import ColumnChoice, ReadOptions
from engine.model.tariff import Rules

_HISTORY = {"unlikely": "slightly", "possible": "moderately", "typical": "highly"}
_CHANGE = "abs(troponin_1h - troponin_0h)"

# The cut-offs are those of the European Society of Cardiology's 0/1-hour algorithm for troponin T.
_ONE_HOUR_RULE = PracticeForm(
    rules=(
        PracticeRule("rule in", 'ecg = "ischaemic" or troponin_0h >= 52'),
        PracticeRule("rule out", "troponin_0h < 5 and hours_since_onset > 3"),
        PracticeRule("rule out", f"troponin_0h < 12 and {_CHANGE} < 3"),
        PracticeRule("rule in", f"{_CHANGE} >= 5"),
    ),
    otherwise="refer",
)

CHEST_PAIN = Study(
    outcome="infarction",
    positive=("yes",),
    costs=Costs(false_positive=2000, false_negative=50000, defer_positive=1500, defer_negative=600),
    waiting_cost=40,
    rules=Rules(
        known=("age", "sex", "hours_since_onset", "history"),
        after=(("troponin_1h", "troponin_0h"), ("troponin_3h", "troponin_1h")),
    ),
    # A fall counts as a rise does: the infarction may have peaked before the patient came.
    derived=(Derived("change_1h", _CHANGE), Derived("change_3h", "abs(troponin_3h - troponin_0h)")),
    directions=dict.fromkeys(
        ("age", "history", "ecg", "troponin_0h", "troponin_1h", "troponin_3h", "change_1h", "change_3h"), "higher"
    ),
    rule_in_if=('ecg = "ischaemic"',),
    never_rule_out_if=("troponin_0h >= 52",),
    only_if="age >= 18 and hours_since_onset <= 24",
    reading=ReadOptions(
        columns=(
            ColumnChoice("history", order=tuple(_HISTORY)),
            ColumnChoice("ecg", order=("normal", "nonspecific", "ischaemic")),
        )
    ),
    review=Review(
        practice_form=_ONE_HOUR_RULE,
        labels={
            "age": Label("Age", "years"),
            "sex": Label("Sex"),
            "hours_since_onset": Label("Time since onset", "h"),
            "history": Label(
                "History", value_names=tuple((level, f"{how} suspicious") for level, how in _HISTORY.items())
            ),
            "ecg": Label("ECG", value_names=(("nonspecific", "non-specific"),)),
            "troponin_0h": Label("Troponin at 0 h", "ng/L"),
            "troponin_1h": Label("Troponin at 1 h", "ng/L"),
            "troponin_3h": Label("Troponin at 3 h", "ng/L"),
            "change_1h": Label("Change at 1 h", "ng/L"),
            "change_3h": Label("Change at 3 h", "ng/L"),
        },
        actions={"rule out": "discharge", "refer": "observe, senior review", "rule in": "admit to cardiology"},
        style=ReportStyle(
            title="Chest pain (simulated)",
            currency="£",
            data_note="These patients are simulated, and the prices and costs are illustrations. Not for clinical use.",
        ),
    ),
)

# Whoever has no clear picture with a low D-dimer is scanned.
_STEPWISE_RULE = PracticeForm(
    rules=(
        PracticeRule("pneumonia", 'chest_xray = "consolidation" and crp >= 50 and d_dimer < 1000'),
        PracticeRule("heart failure", "bnp >= 400 and d_dimer < 1000"),
        PracticeRule("none", 'chest_xray = "clear" and crp < 20 and bnp < 100 and d_dimer < 500'),
        PracticeRule("embolism", 'ct_angiogram = "clot"'),
        PracticeRule("pneumonia", "crp >= 50"),
        PracticeRule("heart failure", "bnp >= 200"),
        PracticeRule("none", 'chest_xray = "clear" and crp < 20 and bnp < 100'),
    ),
    otherwise="refer",
)

BREATHLESS = Study(
    outcome="diagnosis",
    normal="none",
    waiting_cost=20,
    rules=Rules(known=("age", "temperature", "pulse", "orthopnoea", "leg_swelling")),
    directions=dict.fromkeys(
        ("age", "temperature", "pulse", "orthopnoea", "crp", "bnp", "d_dimer", "ct_angiogram"), "higher"
    ),
    reading=ReadOptions(columns=(ColumnChoice("ct_angiogram", order=("no clot", "clot")),)),
    review=Review(
        practice_form=_STEPWISE_RULE,
        labels={
            "age": Label("Age", "years"),
            "temperature": Label("Temperature", "°C"),
            "pulse": Label("Pulse", "bpm"),
            "orthopnoea": Label("Orthopnoea"),
            "leg_swelling": Label("Leg swelling", value_names=(("one", "one leg"), ("both", "both legs"))),
            "crp": Label("CRP", "mg/L"),
            "bnp": Label("BNP", "ng/L"),
            "d_dimer": Label("D-dimer", "µg/L FEU"),
            "chest_xray": Label("Chest X-ray"),
            "ct_angiogram": Label("CT pulmonary angiogram"),
        },
        actions={
            "none": "look for another cause, consider discharge",
            "refer": "observe, senior review",
            "pneumonia": "antibiotics, assess severity",
            "heart failure": "diuretic, request an echo",
            "embolism": "anticoagulate, admit",
            "pneumonia | heart failure": "treat for both, review in 12 h",
        },
        style=ReportStyle(
            title="Breathlessness (simulated)",
            currency="£",
            data_note="These patients are simulated, and the prices and costs are illustrations. Not for clinical use.",
        ),
    ),
)

HEART = Study(
    outcome="diagnosis",
    positive=("disease",),
    costs=Costs(false_positive=1000, false_negative=2000, defer_positive=500, defer_negative=250),
    directions={
        **dict.fromkeys(("age", "trestbps", "chol", "fbs", "exang", "oldpeak", "slope", "ca"), "higher"),
        "thalach": "lower",
    },
    reading=ReadOptions(columns=(ColumnChoice("slope", order=("up", "flat", "down")),)),
    review=Review(
        labels={
            "age": Label("Age", "years"),
            "sex": Label("Sex"),
            "cp": Label(
                "Chest pain",
                value_names=(("typical", "typical angina"), ("atypical", "atypical angina")),
            ),
            "trestbps": Label("Resting systolic pressure", "mmHg"),
            "chol": Label("Cholesterol", "mg/dL"),
            "fbs": Label("Fasting glucose over 120 mg/dL"),
            "restecg": Label("Resting ECG", value_names=(("hypertrophy", "LV hypertrophy"),)),
            "thalach": Label("Peak heart rate", "bpm"),
            "exang": Label("Angina on exercise"),
            "oldpeak": Label("ST depression on exercise", "mm"),
            "slope": Label("ST slope at peak exercise", value_names=(("up", "upsloping"), ("down", "downsloping"))),
            "ca": Label("Vessels seen on fluoroscopy"),
            "thal": Label(
                "Thallium scan", value_names=(("fixed", "fixed defect"), ("reversible", "reversible defect"))
            ),
        },
        style=ReportStyle(
            title="Coronary artery disease",
            currency="C$",
            data_note="Cleveland heart disease data by Janosi, Steinbrunn, Pfisterer and Detrano (UCI, CC BY 4.0). "
            "Prices are Turney's 1995 Ontario fees in Canadian dollars; the costs of mistakes are illustrations.",
        ),
    ),
)

_FINDINGS = {  # each graded from 1, the closest to benign, to 10
    "clump_thickness": "Clump thickness",
    "cell_size": "Variation in cell size",
    "cell_shape": "Variation in cell shape",
    "adhesion": "Loss of marginal adhesion",
    "epithelial_size": "Epithelial cell size",
    "bare_nuclei": "Bare nuclei",
    "chromatin": "Coarseness of chromatin",
    "nucleoli": "Prominence of nucleoli",
    "mitoses": "Mitoses",
}

BIOPSY = Study(
    outcome="diagnosis",
    positive=("malignant",),
    costs=Costs(false_positive=400, false_negative=1000, defer_positive=250, defer_negative=100),
    directions=dict.fromkeys(_FINDINGS, "higher"),
    review=Review(
        labels={name: Label(caption, "out of 10") for name, caption in _FINDINGS.items()},
        style=ReportStyle(
            title="Breast biopsies",
            data_note="Wisconsin breast cancer data by William Wolberg (UCI, CC BY 4.0). The prices are made up, and "
            "the costs of mistakes are illustrations.",
        ),
    ),
)
