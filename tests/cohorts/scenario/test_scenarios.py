import tomllib

import pytest

import nevisim as ns
from nevisim.cohorts.errors import suggestion
from nevisim.cohorts.scenario.scenario_files import SETTINGS, scenario_argument, to_toml


def test_the_printed_scenario_reads_back(cli, tmp_path):
    status, printed, _ = cli("scenario", "--set", "clinic.visits_per_day=40")
    (tmp_path / "s.toml").write_text(printed)
    again = ns.read_scenario(tmp_path / "s.toml")
    assert status == 0 and again.clinic.visits_per_day == 40
    assert again.model_copy(update={"source": None}) == ns.read_scenario(
        None, {"clinic.visits_per_day": 40}
    )
    assert "recall_interval_days = 91  # days [Menzies 2001" in printed


def test_strategies_and_odd_names_survive_both_formats():
    scenario = ns.read_scenario(
        {"strategies": {'a "b"\n': {"policy": "change", "clinic": {"drop_out": 0}}}}
    )
    assert ns.read_scenario(tomllib.loads(to_toml(scenario))) == scenario
    assert ns.read_scenario(scenario_argument(scenario)) == scenario


def test_every_default_has_a_unit_and_a_source():
    assert not [key for key, field in SETTINGS.items() if not (field.title and field.description)]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("cohort.mean_lesion=20", "Did you mean 'cohort.mean_lesions'"),
        ("routine_interval_days=20", "Did you mean 'clinic.routine_interval_days'"),
        (
            "cohort.mean_lesions=5001",
            "cohort.mean_lesions is '5001': it should be less than or equal to 5000",
        ),
        ("cohort.years=nan", "cohort.years"),
        ("cohort.years=81", "cohort.years"),
        ("cohort.patients=2.5", "cohort.patients"),
        ("cohort.patients=1000000000", "cohort.patients"),
        ("clinic.drop_out=3", "Write a percentage with its sign"),
        ("clinic.drop_out=3,5%", "clinic.drop_out"),
        ("clinic.drop_out=300%", "clinic.drop_out"),
        ("economics.ai_fee=10%", "economics.ai_fee is '10%', but it is not a share"),
        ("melanoma.first_thickness_mm=10%", "it is not a share"),
        ("economics.uptake=[50%,20%]", "it cannot fall"),
        ("economics.uptake=[20,50]", "Write a percentage with its sign"),
        ("economics.age_bands=[60,40]", "above the one before"),
        ("survival.iv=0.9", "a later stage must not have better survival"),
    ],
)
def test_bad_settings(cli, setting, message):
    status, _, error = cli("simulate", "--set", setting)
    assert status == 2 and message in error


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[cohort\n", "line 1"),
        ("[cohort]\nyears = true", "true or false"),
        ("[chort]\nyears = 3", "cohort.years"),
        ("format_version = 2", "formats up to 1, not 2"),
        ("[zzz]\nqqq = 3", "`nevisim scenario` lists them all"),
        ("[strategies.a]\nroutine_interval_days = 100", "needs a policy"),
    ],
)
def test_bad_files_are_named(tmp_path, text, message):
    (tmp_path / "s.toml").write_text(text)
    with pytest.raises(ns.InputError, match=rf"s\.toml.*{message}"):
        ns.read_scenario(tmp_path / "s.toml")


def test_files_are_found_beside_their_scenario(tmp_path):
    (tmp_path / "life.csv").write_text("age,qx\n" + "".join(f"{age},0.5\n" for age in range(120)))
    (tmp_path / "s.toml").write_text('[cohort]\nlife_table = "life.csv"\nyears = 30')
    years = ns.simulate(tmp_path / "s.toml", "no-surveillance", patients=4000).summary[
        "patient_years"
    ][0]
    assert years / 4000 == pytest.approx(1 / 0.693147, rel=0.05)


@pytest.mark.parametrize(
    ("key", "typed", "plain"),
    [
        ("economics.cost_discount_rate", "3.5%", 0.035),
        ("clinic.routine_attendance", " 57 %", 0.57),
        ("groups.familial.share", ".7%", 0.007),
        ("melanoma.rate", "2%", 0.02),
        ("economics.uptake", "[20%, 0.5,100%]", [0.2, 0.5, 1]),
        ("economics.uptake", "50%", 0.5),
    ],
)
def test_a_percentage_is_exactly_its_fraction(key, typed, plain):
    assert ns.read_scenario({key: typed}) == ns.read_scenario({key: plain}) != ns.read_scenario()


def test_a_format_version_may_be_text():
    assert ns.read_scenario({"format_version": "1"}) == ns.read_scenario()


def test_a_message_lists_twenty_names_at_most():
    assert suggestion("?", [f"name{n}" for n in range(100)]).endswith("name19 and 80 more.")
