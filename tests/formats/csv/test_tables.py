import pytest
from flint import fmpq

from nnalg import NnalgError
from nnalg.formats.csv.tables import read_table
from nnalg.scalars.exact import gaussian

ROWS = [[0, 1.5], [-2.25, 1234.5], [3, 0.125]]


@pytest.fixture
def read(tmp_path):
    def read(text, *options, **named):
        (path := tmp_path / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_table(path, *options, **named)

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
        "x y\n0 1,5\n-2,25 1234,5\n3 0,125\n",
        "0 1,5\n-2,25 1234,5\n3 0,125\n",
        "x,y\n0,1.5\n-2.25,1 234.5\n3,0.125\n",
        ",0,1\n0,0,1.5\n1,-2.25,1234.5\n2,3,0.125\n",
        "#note\n#to check\n## Data\nx,y\n#1,2\n0,1.5\n-2.25,1234.5\n3,0.125\n",
        "time,rate\n[fortnight],kg/m^3\n0,1.5\n-2.25,1234.5\n3,0.125\n",
        "ratio,error\n-,°C\n0,1.5\n-2.25,1234.5\n3,0.125\n",
        "Results, draft\n\ntime,error\n0,1.5\n-2.25,1234.5\n3,0.125\n",
        "Results, draft\nx,y\n0,1.5\n-2.25,1234.5\n3,0.125\n",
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


@pytest.mark.parametrize(
    ("text", "columns", "rows"),
    [
        ("x y\n1 100,5\n2 200,5\n", None, [[1, 100.5], [2, 200.5]]),
        ("x y\n0,5 100\n1,5 200\n", None, [[0.5, 100], [1.5, 200]]),
        ("x y\n0,5 1\n1,5 2\n", 2, [[0.5, 1], [1.5, 2]]),
        ("x,y\n1 100,5\n2 200,5\n", None, [[1100, 5], [2200, 5]]),
        ("Mass (kg)\n1 100,5\n2 200,5\n", 1, [[1100.5], [2200.5]]),
        ("y\n1,5\n2,25\n", 1, [[1.5], [2.25]]),
        ("Trial,\n1,5\n2,25\n", None, [[1, 5], [2, 25]]),
        ("Trial 4\n\nspeed\n1\n", 1, [[1]]),
        ("Trial 4\nx\n1\n", 1, [[1]]),
        ("sep=,\nspeed\n1\n", 1, [[1]]),
        ("speed\nm/s\n1\n", 1, [[1]]),
        ("x\ty\n1.125\t2.375\n", None, [[1.125, 2.375]]),
        ("0,1\n1,0.5\n", None, [[0, 1], [1, 0.5]]),
        ("0e0,1\n0.5,0.25\n", None, [[0, 1], [0.5, 0.25]]),
        ("x,y\n0,1\n0.5,0.25\n", None, [[0, 1], [0.5, 0.25]]),
        (",0\n0,0.5\n1,0.25\n", 1, [[0.5], [0.25]]),
    ],
)
def test_the_header_settles_what_the_numbers_leave_open(text, columns, rows, read):
    assert read(text, columns).values.tolist() == rows


@pytest.mark.parametrize(
    "text",
    [
        "z,w\n0.5j,1+2j\n-3,1e-2-1j\n",
        "z;w\n0,5i;1 + 2i\n-3;0,01-i\n",
        " (0.0e+00+5.0e-01j)  (1.0e+00+2.0e+00j)\n (-3.0e+00+0.0e+00j)  (1.0e-02-1.0e+00j)\n",
    ],
)
def test_complex_cells(text, read):
    table = read(text, 2, allow_complex=True)
    assert table.values.tolist() == [[0.5j, 1 + 2j], [-3, 0.01 - 1j]]
    assert table.exact()[1, 1] == gaussian(fmpq(1, 100), fmpq(-1))
    with pytest.raises(NnalgError, match=r"column 1 holds .* Expected a real number"):
        read(text, 2)


@pytest.mark.parametrize(
    "error",
    ["#ЗНАЧ!", "#\u041d/Д", "#¡VALOR!", "#¿NOMBRE?", "#NV", "#HIÁNYZIK", "#值!", "#N/A N/A", "###"],
)
@pytest.mark.parametrize("layout", ["x;y\n1;2\n{0};5\n", "x\n1\n{0}\n", "\n\n{0};{0}\n1;2\n"])
def test_a_spreadsheets_error_is_no_comment(error, layout, read):
    with pytest.raises(NnalgError, match="row 3, column 1 holds"):
        read(layout.format(error))


@pytest.mark.parametrize("word", ["-pi", "pi", "e", "TRUE", "?", "-", "error", "oops", "pi/2"])
@pytest.mark.parametrize("layout", ["x\n{0}\n0\n", "x,y\n{0},{0}\n0,1\n", "x,y\n{0}\n0,1\n"])
def test_a_first_row_of_text_is_no_row_of_units(word, layout, read):
    with pytest.raises(NnalgError, match=r"row 2\b"):
        read(layout.format(word))


@pytest.mark.parametrize(
    "header", ["input value", "Sensor 1", "2nd reading", "Mass, in kg", "Mass (kg)", "speed"]
)
@pytest.mark.parametrize(
    ("layout", "row"), [("{}\noops\n1\n2", 2), ("{}\n\noops\n\n1\n\n2", 3), ("{}\noops\nkg\n1", 2)]
)
def test_a_stray_word_in_one_column_is_no_name(header, layout, row, read):
    with pytest.raises(NnalgError, match=f"row {row} holds 'oops'"):
        read(layout.format(header), 1)


@pytest.mark.parametrize(
    "text",
    [
        "y,x\n2,0.5\n4,3",
        "Y;X\n2;0,5\n4;3",
        "X,y,x\n9,2,0.5\n9,4,3",
        "y x\n2 0.5\n4 3",
        "name y x\na 2 0.5\nb 4 3",
        '"y (m/s)"\tx [m]\n2\t0.5\n4\t3',
        "y/m,x in s\n2,0.5\n4,3",
        "# y,x\n2,0.5\n4,3",
        "# made today\n# y x\n2,0.5\n4,3",
        "y,x\n2 0.5\n4 3",
        "y x\n2\t0.5\n4\t3",
        "'y','x'\n2,0.5\n4,3",
        "x values\n0.5;2\n3;4",
        "#,y,x\n1,2,0.5\n2,4,3",
        ",y,x\n7,2,0.5\nlast,4,3",
        "Values of x and y\ny,x\nkg,m\n2,0.5\n4,3",
        "time,y,note,x,2024\n2024-01-01 10:00,2,a; b,0.5,NaN\n2024-01-01 11:00,4,,3",
        'y,x,price\n2,0.5,"1,5"\n# a note\n4,3,#N/A',
        "a,b\n0.5,2\n3,4",
        "x[0],x[1]\n0.5,2\n3,4",
        "0.5,2\n3,4",
    ],
)
def test_a_header_is_matched_to_the_names(text, read):
    assert read(text, 2, names=["x", "y"]).values.tolist() == [[0.5, 2], [3, 4]]


def test_names_that_differ_only_in_case(read):
    assert read("X,x\n1,2", 2, names=["x", "X"]).values.tolist() == [[2, 1]]
    with pytest.raises(NnalgError, match="none for X"):
        read("x,b\n1,2", 2, names=["x", "X"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y,z\n1,2", "row 1 has a column for y, but none for x"),
        ("# z x\n1 2", "row 1 has a column for x, but none for y"),
        ("y;\n1;2", "row 1 has a column for y, but none for x"),
        ("y, m,x, s\n1,5,2,5", "'m' in row 1 may be a column, or a unit"),
        ("x,y,x\n1,2,3", "no single column for x"),
        ("id,y,x\na,1,2\nb,,3", "row 3, column 2 is empty"),
        ("id,y,x\na,1,oops\nb,2,3", "row 2, column 3 holds 'oops'"),
        ("id,y,x\na,1,2\n#7,2,3", "row 3 starts with #"),
        ("x y z\n1 2 3\n2 3", "row 3, column 3 is empty"),
        ("y,x,z\n0,5,1,25", "row 2 has 4 cells"),
        ("y,x\n", "no row of numbers"),
    ],
)
def test_a_header_with_names_is_refused_with_the_cause(text, message, read):
    with pytest.raises(NnalgError, match=f"t.csv.*{message}"):
        read(text, 2, names=["x", "y"])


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
        ("x,y\n1,5\n2,25\n", 1, r"row 2 has 2 numbers.*each input\.$"),
        ("x\n1\n", 2, "row 2 has 1 number,"),
        ("x,y,kind\n1,2,cat\n", 2, "row 2, column 3 holds 'cat'"),
        ("y\n1,5\n2,25\n3,75\n", None, "row 1 names one column, so '1,5' in row 2"),
        ("y\n1,5\n2,25\n3,75\n", 2, "row 1 names one column"),
        ("y\n1 100\n2 200\n", None, "row 1 names one column"),
        ("y\n1,234.5\n2,345.5\n", None, "row 1 names one column"),
        ("1 100,5\n2 200,5\n", None, "row 1 may be separated by commas or by spaces"),
        ("x\ty\n1,125\t2,375\n", None, "'1,125' in row 2, column 1 may have"),
        ("0,1\n0.5,0.25\n0.75,1e-1\n", None, "row 1 may be a point, or .* pandas"),
        (",x\n0,0.5\n1,0.25\n", 2, "row 2 has 1 number"),
        ("-pi\n0\n", 1, "row 1, column 1 holds '-pi'"),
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
