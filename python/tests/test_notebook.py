"""The example notebook on a real kernel, and flame graphs in a real browser."""

import os
import shutil
from xml.etree import ElementTree

import nbformat
import pytest
from nbclient import NotebookClient
from perf_answers import BEFORE, TESTDATA
from playwright.sync_api import expect, sync_playwright

import perfdig

NOTEBOOK = TESTDATA.parent / "python/examples/tour.ipynb"
PATIENCE_SECONDS = 120


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    client = NotebookClient(notebook, timeout=PATIENCE_SECONDS, resources={"metadata": {"path": NOTEBOOK.parent}})
    client.execute(env={**os.environ, "IPYTHONDIR": str(tmp_path_factory.mktemp("ipython"))})
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


@pytest.fixture(scope="module")
def browser():
    program = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    assert program, "Chromium is missing; run the tests with ./run-tests"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--host-resolver-rules=MAP * ~NOTFOUND"])


@pytest.fixture
def page(browser):
    page, faults = browser.new_page(), []
    expect.set_options(timeout=PATIENCE_SECONDS * 1000)
    page.on("pageerror", lambda error: faults.append(error))
    yield page
    page.close()
    assert faults == []


def shown(outputs, kind):
    return [output.data[kind] for output in outputs if kind in output.get("data", {})]


def test_the_notebook_finds_the_slower_function_and_plots(outputs):
    printed = "".join(output.text for output in outputs if output.get("name") == "stdout")
    assert printed.startswith("find_page is slower")
    assert len(shown(outputs, "image/png")) == 1
    assert not [output for output in outputs if "Warning" in output.get("text", "") or "Note" in output.get("text", "")]


def test_the_notebooks_graphs_zoom_and_search_apart(outputs, page):
    page.set_content("".join(shown(outputs, "text/html")))
    expect(page.locator("iframe")).to_have_count(2)
    first, second = (page.frame_locator("iframe").nth(position) for position in (0, 1))
    # Browsers do not draw a sandboxed frame until it is in view.
    page.locator("iframe").first.scroll_into_view_if_needed()
    first.get_by_text("count_requests", exact=True).first.click(force=True)
    expect(first.get_by_text("generate_log", exact=True)).to_have_count(0)
    page.locator("iframe").last.scroll_into_view_if_needed()
    expect(second.get_by_text("generate_log", exact=True)).to_be_visible()
    second.locator("input").fill("merge")
    expect(second.get_by_role("status").filter(has_text="Matched")).to_be_visible()
    expect(first.get_by_role("status").filter(has_text="Matched")).to_have_count(0)


def test_a_large_graph_with_markup_in_its_names_is_drawn_as_text(page, tmp_path):
    name = '</svg></script>"><b>{svg}]]>&lt'
    lines = [f"main;{name} 40000", *(f"main;{'long_' * 100}{number} 1" for number in range(5000))]
    (tmp_path / "odd.folded").write_text("\n".join(lines))
    markup = perfdig.read(tmp_path / "odd.folded").flamegraph(min_width=0, title="-<i>")._repr_html_()
    # More than Chromium takes in a URL.
    assert len(markup) > 2 << 20
    page.set_content(markup)
    graph = page.frame_locator("iframe")
    expect(graph.get_by_role("heading")).to_have_text("-<i>")
    expect(graph.get_by_text(name, exact=True)).to_be_visible()


def test_a_saved_graph_is_an_svg_file(tmp_path):
    perfdig.read(BEFORE).flamegraph(title="Ünï", reverse=True).save(tmp_path / "flame.svg")
    assert ElementTree.parse(tmp_path / "flame.svg").findtext("{http://www.w3.org/2000/svg}title") == "Ünï"
