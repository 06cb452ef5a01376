from nevisim.analysis.reporting.provenance import source_fingerprint


def fingerprint(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return source_fingerprint([folder])


def test_the_fingerprint_follows_the_code_and_not_the_checkout(tmp_path):
    code = {"a.py": b"x = 1\ny = 2\n", "sub/b.json": b"[\n1]\n", "w.safetensors": b"\r\n"}
    first = fingerprint(tmp_path / "first", code)
    windows = {"a.py": b"x = 1\r\ny = 2\r\n", "sub/b.json": b"[\r\n1]\r\n"}
    litter = {"__pycache__/a.pyc": b"0", ".ipynb_checkpoints/a.py": b"0"}
    assert fingerprint(tmp_path / "same", code | windows | litter) == first
    for number, change in enumerate(
        [{"sub/b.json": b"[\n2]\n"}, {"sub/deeper/c.py": b""}, {"w.safetensors": b"\n"}]
    ):
        assert fingerprint(tmp_path / str(number), code | change) != first
