"""Whether removing noise from small draws gives what the same draws give with many patients.

Usage: python benchmarks/draw_noise.py [DRAWS] [PATIENTS] [PATIENTS OF THE REFERENCE]
"""

import sys
from time import process_time

import numpy as np

import nevisim as ns

DRAWS, PATIENTS, MANY = [*map(int, sys.argv[1:]), *[250, 1000, 4000][len(sys.argv) - 1 :]]
STRATEGIES = {
    "usual": "usual-care",
    "advised": "usual-care:advice=threshold:excise=0.5,monitor=0.3",
}


def report(name, draws, wtp):
    lead = np.diff(draws.net_benefit(wtp), axis=0)[0]
    # The EVPI is greatest, and noise matters most, at a price that leaves the strategies level.
    level = lead - lead.mean()
    evpi = lead.clip(0).mean() - max(lead.mean(), 0)
    print(f"{name:30}{lead.mean():8,.0f}{lead.std(ddof=1):8,.0f}{(lead > 0).mean():8.1%}", end="")
    print(f"{evpi:8,.1f}{level.clip(0).mean():15,.1f}")


print(f"{'':30}{'Lead':>8}{'SD':>8}{'Best':>8}{'EVPI':>8}{'EVPI if level':>15}")
for patients in PATIENTS, MANY:
    start = process_time()
    result = ns.economics(None, STRATEGIES, patients=100, draws=DRAWS, draw_patients=patients)
    sample = result.uncertainty.sampled
    report(f"{patients:,} patients, as simulated", sample.noisy, result.wtp[0])
    report("  with the noise removed", sample.draws, result.wtp[0])
    print(f"  {len(sample.draws.parameters)} settings; {process_time() - start:.0f} s of CPU")
