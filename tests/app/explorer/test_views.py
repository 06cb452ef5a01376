import re

import numpy as np

import nevisim as ns
from nevisim.app.explorer import views


class SoonerAfterTheFirst(ns.Policy):
    visit_months = (3, 18)

    def act(self, seen):
        return np.zeros(len(seen), np.int8)

    def next_visit(self, seen, actions):
        return np.where(seen.day == 0, 18, 3)


def test_how_often_each_side_is_asked_to_come():
    # In 20 months, everyone is told 18 months at the first visit, and 3 at the only other one.
    settings = {"clinic.drop_out": 0, "clinic.routine_attendance": 1}
    exploration = ns.Exploration(
        None, SoonerAfterTheFirst(), patients=5, years=20 / 12, settings=settings
    )
    sides = dict.fromkeys(["clinician", "patient"], exploration.base)
    html = views.tab(exploration, sides, "outcomes", views.Place())["html"]
    cells = re.findall("<td>(.*?)</td>", re.search('id="asked".*?</table>', html, re.S)[0])
    assert cells[1::3] == ["10.5", "50%", "0%", "0%", "50%"]
    assert cells[2::3] == ["12.0", "0%", "0%", "100%", "0%"]  # usual care
