"""Points files as people save them, and the files that results go to."""

import io
import re

import numpy as np
import pytest

from polyrelu.frontend.points import BLOCK_VALUES, read_at, read_points, write_csv, write_npy
from polyrelu_runtime import InputError

NAMES = ["T", "RH"]
POINTS = [[95.5, 60], [-1250, 0.125]]


def from_text(tmp_path, text, names=NAMES):
    (tmp_path / "points.csv").write_bytes(text.encode())
    return [row for block in read_points(tmp_path / "points.csv", names, 1) for row in block.tolist()]


@pytest.mark.parametrize(
    "text",
    [
        "T,RH\n95.5,60\n-1250,0.125",
        "\ufeffT,RH\r\n95.5,60\r\n-1250,0.125\r\n",
        "T,RH\r95.5,60\r-1.25E+03,.125\r",
        "rh,t\n60,95.5\n0.125,-1250",
        "T;RH\n95,5;60\n-1250;0,125\n",
        "sep=;\nT;RH\n95.5;60\n-1250;0.125\n",
        "T;RH\n95,5;60\n-1.250,0;0,125\n",
        "T\tRH\n95,5\t60\n−1\u202f250\t0,125\n",
        '"T","RH"\n"95.5", "60"\n"-1,250.0",0.125\n',
        'site,RH,note,T\nOslo,60,"hot, wet\nday",95.5\n#2,0.125,,-1250\n',
        " T , RH ,\n\n 95.5 , 60 ,\n,,\n  \n-1250,0.125,\n\n",
        'Readings of T and RH\n"July, 2020",,\n\nT,RH\n95.5,60\n# again\n-1250,0.125\n',
        "# T RH\n9.55e+01  6.0e+01\n-1250 0.125\n",
    ],
)
def test_the_same_points_however_they_are_saved(tmp_path, text):
    assert from_text(tmp_path, text) == POINTS


def test_one_column_with_decimal_commas_and_another_spelling(tmp_path):
    assert from_text(tmp_path, "x₁\n0,5\n1,250\n", ["x_1"]) == [[0.5], [1.25]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "there is no header"),
        ("95,60\n", "no column is named T, RH; the header seems to be '95', '60'"),
        ("title\nt,RH\n1,2\n", "no column is named T; the header seems to be 't', 'RH'"),
        ("T,RH,T\n1,2,3\n", "two columns are named T"),
        ("T,RH\n95,5,60\n", "row 1 (line 2): the header has 2 cells, but this row has 3"),
        ("T,RH\n1,2\n\n3\n", "row 2 (line 4): the header has 2 cells, but this row has 1"),
        ("title\nT,RH\n1,2\n3,\n", "row 2 (line 4): RH is empty"),
        ("T,RH\n1,60%\n", "RH is '60%', not a number"),
        ("T,RH\n1,6_0\n", "not a number"),
        ("T;RH\n1.250;60\n", "T is 1.250, where the '.' may mark decimals or thousands"),
        ("T;RH\n1.250;0,5\n", "decimals or thousands"),
        ('T,RH\n"1,250",60\n', "decimals or thousands"),
        ('T,RH\n1,2,"\n3,4\n', "not valid CSV"),
    ],
)
def test_refusals(tmp_path, text, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        from_text(tmp_path, text)


def test_a_long_file_comes_in_blocks_and_its_rows_are_counted_across_them(tmp_path):
    (path := tmp_path / "long.csv").write_text("T,RH\n" + "1,2\n" * BLOCK_VALUES + "3,four\n")
    blocks = read_points(path, NAMES, 1)
    assert next(blocks).size == next(blocks).size == BLOCK_VALUES
    with pytest.raises(InputError, match=f"row {BLOCK_VALUES + 1} "):
        next(blocks)


@pytest.mark.parametrize(
    ("array", "names", "expected"),
    [
        (np.array(POINTS), NAMES, POINTS),
        (np.asfortranarray(POINTS, ">f4"), NAMES, POINTS),
        (np.rec.fromarrays(np.array(POINTS).T[::-1], names="RH,T"), NAMES, POINTS),
        (np.array([1, 2]), NAMES, [[1, 2]]),
        (np.array([1, 2]), ["x"], [[1], [2]]),
        (np.empty((0, 2)), NAMES, []),
    ],
)
def test_npy(tmp_path, array, names, expected):
    np.save(tmp_path / "points.npy", array)
    assert [
        row for block in read_points(tmp_path / "points.npy", names, 1) for row in block.tolist()
    ] == expected


@pytest.mark.parametrize("array", [np.ones((2, 3)), np.ones((2, 2), complex), np.array([[1, None]], object)])
def test_bad_npy(tmp_path, array):
    np.save(tmp_path / "points.npy", array)
    with pytest.raises(InputError, match=r"shape|numbers"):
        list(read_points(tmp_path / "points.npy", NAMES, 1))


@pytest.mark.parametrize(
    "text", ["T=95.5,RH=60", "RH = 60, T = 191/2", "T=95,5;RH=60", "T=95,5,RH=6e1", "T=95.5 RH=60"]
)
def test_at(text):
    assert read_at(text, NAMES) == [95.5, 60]


def test_at_with_indexed_names_or_none():
    assert read_at("x₂=1,a[1,2]=3", ["a_1_2", "x_2"]) == [3, 1]
    assert read_at("-0.5", ["x"]) == [-0.5]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("95,60", "write the point as"),
        ("T=1", "no value is given for RH"),
        ("T=1,T=2", "twice"),
        ("T=1,H=2", "'H'"),
    ],
)
def test_bad_at(text, cause):
    with pytest.raises(InputError, match=cause):
        read_at(text, NAMES)


def test_csv_keeps_names_as_text_and_values_whole():
    write_csv(stream := io.BytesIO(), ["=1+1", "a,b", "-y", "1e3"], [np.full((1, 4), 0.1, np.float32)])
    header, row = stream.getvalue().decode().splitlines()
    assert header == "'=1+1,\"a,b\",'-y,'1e3"
    assert list(map(float, row.split(","))) == [float(np.float32(0.1))] * 4


@pytest.mark.parametrize("count", [0, 1, 500])
def test_npy_is_written_block_by_block(count):
    write_npy(stream := io.BytesIO(), "float32", 2, [np.array(POINTS)] * count)
    stream.seek(0)
    np.testing.assert_array_equal(np.load(stream), np.tile(np.float32(POINTS), (count, 1)), strict=True)


def test_a_code_fence_is_named(tmp_path):
    (tmp_path / "points.csv").write_text("```csv\nx,y\n1,2\n```\n")
    with pytest.raises(InputError, match=r"line 4\): take out the code fence"):
        list(read_points(tmp_path / "points.csv", ["x", "y"], 1))
