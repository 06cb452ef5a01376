"""How uncertain the default settings are. Each distribution has the default as its mean."""

from .distributions import Z_95, Distribution
from .settings import Section

# The standard deviation, as a share of the mean (gamma) or of its distance from 0 or 1 (beta).
SPREADS = {
    "melanoma.rate": ("gamma", 0.2),
    "melanoma.never_invades_share": ("beta", 0.3),
    "melanoma.in_situ_months": ("gamma", 0.3),
    "melanoma.fast_share": ("beta", 0.3),
    "melanoma.slow_growth": ("gamma", 0.3),
    "melanoma.fast_growth": ("gamma", 0.3),
    "melanoma.self_detection_per_mm": ("gamma", 0.3),
    "survival.ia": ("beta", 0.1),
    "survival.ib": ("beta", 0.1),
    "survival.iii": ("beta", 0.05),
    "economics.visit_cost": ("gamma", (169.20 - 55.58) / (2 * Z_95) / 112.80),
    "economics.recall_cost": ("gamma", 0.3),
    "economics.ai_fee": ("gamma", 0.3),
    "economics.excision_cost": ("gamma", 0.3),
    "economics.pathology_cost": ("gamma", 0.3),
    "economics.in_situ_cost": ("gamma", 0.2),
    "economics.stage_i_ii_cost": ("gamma", 0.2),
    "economics.stage_iii_cost": ("gamma", 0.2),
    "economics.stage_iv_cost": ("gamma", 0.2),
    "economics.follow_up_cost": ("gamma", 0.3),
    "economics.advanced_cost": ("gamma", 0.2),
    "economics.in_situ_utility": ("beta", 0.5),
    "economics.surgery_utility": ("beta", 0.2),
    "economics.recovery_utility": ("beta", 0.2),
    "economics.stage_i_ii_utility": ("beta", 0.5),
    "economics.stage_iii_utility": ("beta", 0.2),
    "economics.advanced_utility": ("beta", 0.2),
    "economics.excision_disutility": ("gamma", 0.5),
    "economics.recall_disutility": ("gamma", 0.5),
    "economics.advanced_years": ("gamma", 0.3),
}
SOURCES = {"economics.visit_cost": "Gordon 2020's range, read as a 95% interval"}  # else assumed


def default_uncertainty(**sections: Section) -> dict[str, Distribution]:
    distributions = {}
    for key, (family, spread) in SPREADS.items():
        section, name = key.split(".")
        mean = getattr(sections[section], name)
        sd = spread * (min(mean, 1 - mean) if family == "beta" else mean)
        distributions[key] = Distribution(distribution=family, mean=mean, sd=float(f"{sd:.3g}"))
    return distributions
