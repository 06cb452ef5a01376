from .comparison import (
    MOST_GROUPS as MOST_GROUPS,
    RATES as RATES,
    Comparison as Comparison,
    add_to as add_to,
    grouped as grouped,
)
from .confidence import (
    ROUNDING as ROUNDING,
    TAIL as TAIL,
    WITHHELD as WITHHELD,
    Ends as Ends,
    standard_error as standard_error,
    student as student,
)
from .estimates import (
    MOST_FOR_ALL_PAIRS as MOST_FOR_ALL_PAIRS,
    Clusters as Clusters,
    Estimate as Estimate,
    Interval as Interval,
    differences_frame as differences_frame,
    mean as mean,
    metrics_frame as metrics_frame,
    numbered as numbered,
    verdict as verdict,
)
from .measures import (
    Delay as Delay,
    MeanShare as MeanShare,
    Measure as Measure,
    Ratio as Ratio,
    Share as Share,
    Totals as Totals,
)
from .noise import (
    MonteCarloEstimate as MonteCarloEstimate,
    estimate as estimate,
    without_noise as without_noise,
)
from .proportions import (
    Difference as Difference,
    Rate as Rate,
    differences as differences,
    mean_rate as mean_rate,
    share as share,
)
from .rates import (
    WORDS as WORDS,
    Rates as Rates,
    compared_as_one as compared_as_one,
    diagnosis_shares as diagnosis_shares,
    heading as heading,
    shares as shares,
)
from .roc import Roc as Roc, repeated as repeated, roc_area as roc_area, roc_auc as roc_auc
