"""The names of what `rl` sees, in the order of a state's columns. Saved weights depend on it.

A *rank* is a score in SDs above the median suspicious nevus, which means the same for any
classifier. *Others* are the patient's other lesions, at the latest routine visit.
"""

# Today's findings. More of any of them can only raise the risk, and they enter no other input.
EVIDENCE = "rank", "changed", "flagged_as_changed", "flagged_as_new"
# With those, what the screen reads.
OUTLINE = "previous_rank", "baseline_rank", "others_rank", "first_sight", "flagged_last_time"
HISTORY = (
    *("recent_rank", "monitored", "imaged", "changed_last_time", "appeared_later"),
    *("times_seen", "days_since_seen", "times_compared", "times_changed", "times_flagged"),
)
OTHERS = (
    *("others_spread", "others_rise", "others_rise_spread"),
    *("others_step", "others_step_spread", "others_flagged"),
)
VISIT = (
    *("recall", "time_passed", "time_left", "last_year", "time_to_routine"),
    *("routine_follows", "recall_follows", "lesions", "earlier_melanoma", "age", "dermoscopy"),
)
CLINIC = (
    *("routine_interval", "recall_interval", "wait_months", "photography", "established"),
    *("drop_out", "attendance", "log_incidence", "log_nevi", "mean_age", "earlier_melanomas"),
    *("mean_rank", "low_melanoma", "median_melanoma", "high_melanoma", "early_melanoma"),
    *("patient_share", "risk_link", "melanoma_loading"),
    *("false_alarms", "new_nevi", "changing_at_recall", "changing_later"),
)
INPUTS = (*EVIDENCE, *OUTLINE, *HISTORY, *OTHERS, *VISIT, *CLINIC)
COLUMN = {name: column for column, name in enumerate(INPUTS)}
SCREENED = len(EVIDENCE) + len(OUTLINE)
OF_LESION = COLUMN[VISIT[0]]  # the columns from here on are the same for a whole visit
REACH = 20  # no input is further from 0
# Assumptions: `log_incidence` and `log_nevi` are 0 at these.
TYPICAL_INCIDENCE, TYPICAL_NEVI = 0.02, 100
