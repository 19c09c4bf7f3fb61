import pytest
from flint import fmpq

from nnalg import NnalgError
from nnalg.formats.tables import read_table

ROWS = [[0, 1.5], [-2.25, 1234.5], [3, 0.125]]


@pytest.fixture
def read(tmp_path):
    def read(text, columns=None):
        (path := tmp_path / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_table(path, columns)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "0,1.5\n-2.25,1234.5\n3,.125",
        "\ufeffx,y\r\n0,1.5\r\n\r\n-2.25,1234.5\r\n3,0.125\r\n,\r\n",
        "x, y\r0, +1.5\r-2.25, 1.2345E+03\r3., 125e-3\r",
        "Run 3; 2024, draft\n\nx1,y2\nm,1/s\n0,1.5\n-2.25,1234.5\n3,0.125\n",
        "2024 results\n0,1.5\n-2.25,1234.5\n3,0.125\n",
        "Samples,3\nDate,2024-01-01\nx,y\n0,1.5\n-2.25,1234.5\n3,0.125\n",
        "sep=;\nx;y;\n0;1,5;\n\u22122,25;1.234,5;\n3;0,125;\n;;\n",
        "x;y\n0;1,5\n-2,25;1\xa0234,5\n3;0,125\n",
        "x;y\n0;1.5\n-2.25;1'234.5\n3;0.125\n",
        "Länge\tHöhe\n0\t1,5\n-2,25\t1234,5\n3\t0,125\n".encode("cp1252"),
        '"x","y"\n"0","1.5"\n"-2.25","1,234.5"\n"3","0.125"\n',
        'x,y\n0,"1,5"\n"-2,25","1234,5"\n3,"0,125"\n',
        "# x y\n0.0e+00   1.5\n  -2.25 1234.5 \n# a note, too\n3 0.125\n",
        "0,\t1.5\t\n-2.25,\t1234.5\t\n3,\t0.125\t\n",
        ",x,y\n0,0,1.5\n1,-2.25,1234.5\n2,3,0.125\n",
        '"","x","y"\n"1",0,1.5\n"2",-2.25,1234.5\n"3",3,0.125\n',
        ",,\n,x,y\n,0,1.5\n,-2.25,1234.5\n,3,0.125\n",
    ],
)
def test_each_way_of_saving_gives_the_same_numbers(text, read):
    assert read(text).values.tolist() == ROWS


@pytest.mark.parametrize(
    "text", ["x\n0.5\n-1\n2.25", "0,5\n-1\n2,25", "x\n0,5\n-1,0\n2,25", '"0,5"\n-1\n"2,25"']
)
def test_one_column(text, read):
    assert read(text, columns=1).values.tolist() == [[0.5], [-1], [2.25]]


def test_numbers_are_exact_and_know_their_lines(read):
    table = read("x,y\n\n0.1,1e-30\n\n7,2")
    assert table.exact().tolist() == [[fmpq(1, 10), fmpq(1, 10**30)], [7, 2]]
    assert table.lines == [3, 5]


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        ("x,y\n1,2\n3,\n", None, "row 3, column 2 is empty"),
        ("x,y\n,2\n3,4\n", None, "row 2, column 1 is empty"),
        ("x,y,z\n1,2,\n3,4,\n", None, "row 2, column 3 is empty"),
        ("1\n3,4\n", None, "row 1, column 2 is empty"),
        ('x\n1\n\n""\n2\n', 1, "row 4, column 1 is empty"),
        ("1,n/a\n3,4\n", None, "row 1, column 2 holds 'n/a'"),
        ("NaN,NaN\n3,4\n", None, "row 1, column 1 holds 'NaN'"),
        ("x,y\n#N/A,2\n3,4\n", None, "row 2, column 1 holds '#N/A'"),
        ("x\nabout 1.5\n2\n", None, "row 2, column 1"),
        ("x,y\n1 m,2 s\n3 m,4 s\n", None, "row 2, column 1 holds '1 m'"),
        ("x,y\n1,2\nTotal,2\n", None, "row 3, column 1 holds 'Total'"),
        ("x;y\n1;1.234\n2;5\n", None, "'1.234' in row 2, column 2 may have"),
        ('1,"1,234"\n', None, "'1,234' in row 1, column 2 may have"),
        ("1,5;2\n2.5;3\n", None, "row 1, column 1 has a decimal comma.*row 2"),
        ("x,y\n0,5,1,25\n", None, "row 2 has 4 cells, but the header"),
        ("1,5\n2,25\n", 1, "row 1 has 2 numbers.*decimal marks"),
        ("x,y\n1,5\n2,25\n", 1, "row 2 has 2 numbers"),
        (",x,y\n4,1,2\n9,3,4\n", None, "column 1 has no name"),
        ("1,1e999\n", None, "too large"),
        ("1,1e-999999999\n", None, "row 1, column 2"),
        ("x,y\n", None, "no row of numbers"),
        ("", None, "empty"),
        ("1,2\n".encode("utf-16"), None, "not UTF-8"),
    ],
)
def test_a_doubtful_file_gets_a_message_with_its_row(text, columns, message, read):
    with pytest.raises(NnalgError, match=f"t.csv.*{message}"):
        read(text, columns)


def test_limits(read):
    with pytest.raises(NnalgError, match="Too many rows"):
        read("1\n" * 1_100_001)
    for cell in ("1,", "1  "):
        with pytest.raises(NnalgError, match="Too many cells"):
            read(cell * 10_000_001)
