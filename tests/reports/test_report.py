import re
from pathlib import Path

from libs import build

NAME = "lib<script>alert(1)<\x1b[31m.so"


def test_the_report_is_one_page_in_which_names_stay_text(tmp_path, run):
    build("linux", tmp_path / "b/liba.so", ["a"], {NAME: ["x"], "libb.so": ["b"]}, flags=["-rpath=$ORIGIN"])
    build("linux", tmp_path / "b/libb.so", ["b"], {"liba.so": ["a"]}, flags=["-rpath=$ORIGIN"])
    status, out, _ = run("verify-load", "b", "--entry=liba.so", "--report=out/report.html")
    page = Path("out/report.html").read_text()
    assert (status, "\x1b" in out, "<script" in page) == (1, False, False)
    assert "lib&lt;script&gt;" in page
    assert re.findall(r'<path class="(\w*)"', page) == ["", "", "broken"]
    assert not re.search(r'(src|href)="[^#]', page)
