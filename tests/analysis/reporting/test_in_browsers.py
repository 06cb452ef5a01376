"""A real report with five hard names, opened from disk."""

import pytest

import nevisim as ns

A4_PIXELS = 672  # between the margins
# For each figure as it is shown: its smallest text in pixels, and any text that crosses its edge.
LABELS = """[...document.images].map(image => {
    const bytes = Uint8Array.from(atob(image.currentSrc.split(",")[1]), c => c.charCodeAt(0));
    const source = new TextDecoder().decode(bytes);
    const svg = new DOMParser().parseFromString(source, "image/svg+xml").documentElement;
    svg.style = `width: ${image.width}px; height: ${image.height}px`;
    document.body.append(svg);
    const frame = svg.getBoundingClientRect(), texts = [...svg.querySelectorAll("text")];
    const cut = texts.filter(text => {
        const box = text.getBoundingClientRect();
        return box.left < frame.left - 2 || box.right > frame.right + 2
            || box.top < frame.top - 2 || box.bottom > frame.bottom + 2;
    });
    const size = Math.min(...texts.map(text => parseFloat(getComputedStyle(text).fontSize)));
    const found = {
        pixels: size * image.width / svg.viewBox.baseVal.width,
        cut: cut.map(text => text.textContent),
        words: texts.map(text => text.textContent).join(" "),
    };
    svg.remove();
    return found;
})"""
OVERFLOWING = """[document.documentElement, ...document.querySelectorAll(".scroll")]
    .filter(box => box.scrollWidth > box.clientWidth + 1).map(box => box.ariaLabel ?? "the page")"""


@pytest.fixture(scope="module")
def result(long_names):
    specs = [f"threshold:excise=0.{n}" for n in range(2, 6)]
    policies = {"usual-care": "usual-care", **dict(zip(long_names, specs, strict=True))}
    return ns.simulate(policies=policies, patients=300, settings={"cohort.mean_lesions": 20})


@pytest.fixture(scope="module")
def address(result, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    ns.save(result, folder)
    return (folder / "report.html").as_uri()


def test_every_label_lies_inside_its_figure(result, check_figures):
    check_figures(result)


@pytest.mark.parametrize("width", [1200, 360])
def test_the_report_can_be_read(any_page, address, long_names, width):
    any_page.set_viewport_size({"width": width, "height": 800})
    any_page.goto(address)
    assert "For 1,000 patients" in any_page.evaluate("document.querySelector('.lead').innerText")
    names = any_page.evaluate("[...document.querySelectorAll('dt')].map(name => name.innerText)")
    assert names == ["usual-care", *long_names]
    assert any_page.evaluate("document.querySelectorAll('script, b').length") == 0
    assert "the page" not in any_page.evaluate(OVERFLOWING)
    figures = any_page.evaluate(LABELS)
    assert len(figures) == 4
    for figure in figures:
        assert figure["pixels"] >= 10 and figure["cut"] == []
        assert "年1回の検診" in figure["words"]


def test_every_table_fits_across_a4(page, address):
    page.set_viewport_size({"width": A4_PIXELS, "height": 800})
    page.emulate_media(media="print")
    page.goto(address)
    assert page.evaluate(OVERFLOWING) == []


def test_five_arms_side_by_side_fit_across_a4(page, tmp_path, long_names, check_figures):
    arms = [*long_names, "threshold:excise=0.25,monitor=0.05@routine_interval_days=183"]
    lines = ["case,reader,arm,truth,answer"] + [
        f'{case},{reader},"{arm}",{("mel", "nv")[case % 2]},{("mel", "nv")[case * reader % 3 % 2]}'
        for arm in arms
        for case in range(12)
        for reader in range(3)
    ]
    (tmp_path / "reads.csv").write_text("\n".join(lines), "utf-8")
    result = ns.evaluate(tmp_path / "reads.csv")
    check_figures(result)
    ns.save(result, tmp_path / "out")
    test_every_table_fits_across_a4(page, (tmp_path / "out" / "report.html").as_uri())


@pytest.mark.parametrize("width", [1200, 360])
def test_an_accessibility_check_finds_nothing_serious(page, address, accessibility_faults, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(address)
    assert accessibility_faults(page) == []


def test_the_accessibility_check_can_fail(page, accessibility_faults):
    page.set_content("<img src='data:,'>")
    assert any(fault.startswith("image-alt") for fault in accessibility_faults(page))
