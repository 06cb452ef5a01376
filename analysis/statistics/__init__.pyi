from .clusters import (
    Clusters as Clusters,
    Linearised as Linearised,
    cluster_numbers as cluster_numbers,
    numbered as numbered,
)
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
    zou_donner as zou_donner,
)
from .estimates import (
    MOST_FOR_ALL_PAIRS as MOST_FOR_ALL_PAIRS,
    Interval as Interval,
    differences_frame as differences_frame,
    metrics_frame as metrics_frame,
    number as number,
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
    RATE_HEADINGS as RATE_HEADINGS,
    Counts as Counts,
    compared_as_one as compared_as_one,
    diagnosis_shares as diagnosis_shares,
    measure_rates as measure_rates,
    rate_heading as rate_heading,
    shares as shares,
)
from .roc import Roc as Roc, roc_area as roc_area, roc_auc as roc_auc
