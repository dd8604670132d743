"""An include cannot read or quote the user's other files."""

import traceback

import pytest

import simulator

SECRETS = ["private_word = 1;", "private_word", "qreg q[private_word];", 'include "private_word";']


@pytest.fixture
def load(tmp_path):
    (tmp_path / "circuits").mkdir()

    def including(name):
        (path := tmp_path / "circuits/main.qasm").write_text(
            f'OPENQASM 2.0;\ninclude "{name}"; qreg q[1]; own q;'
        )
        return simulator.load(path)

    return including


@pytest.mark.parametrize(
    "name",
    ["../settings.cfg", "{folder}/settings.cfg", "link.inc", "up/settings.cfg", "../missing"],
)
def test_outside_its_folder_an_include_opens_no_other_file(tmp_path, load, name):
    (tmp_path / "settings.cfg").write_text("gate own a { x a; }")
    (tmp_path / "circuits/link.inc").symlink_to(tmp_path / "settings.cfg")
    (tmp_path / "circuits/up").symlink_to(tmp_path)
    with pytest.raises(
        simulator.InputError, match=r"main.qasm:2: .* is outside the folder .* \.inc"
    ):
        load(name.format(folder=tmp_path))


@pytest.mark.parametrize("name", ["../gates.inc", "../gates.QASM", "gates.txt", "more/gates"])
def test_openqasm_is_included_from_anywhere_and_any_file_from_its_folder(tmp_path, load, name):
    (tmp_path / "circuits/more").mkdir()
    (tmp_path / "circuits" / name).write_text("gate own a { x a; }")
    assert simulator.sample(load(name), shots=3).counts == {"1": 3}


@pytest.mark.parametrize("content", SECRETS)
def test_no_error_quotes_a_file_that_is_not_named_as_openqasm(tmp_path, load, content):
    (tmp_path / "circuits/.env").write_text(content)
    with pytest.raises(
        simulator.InputError, match=r"main.qasm:2: '.env' cannot be read"
    ) as refusal:
        load(".env")
    assert "private" not in "".join(traceback.format_exception(refusal.value))


def test_an_error_in_an_included_openqasm_file_has_its_place(tmp_path, load):
    (tmp_path / "gates.inc").write_text("\nmisspelt q;")
    with pytest.raises(simulator.InputError, match=r"gates.inc:2: .*misspelt"):
        load("../gates.inc")
