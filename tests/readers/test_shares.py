import pytest

from zslray import InputError
from zslray.readers.classes.shares import read_shares


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("class,share\nBlue_Jay,0.25\nNA,0.75\n", "p.csv"),
        ("NA,30\nblue jay,10\n", "p.csv"),
        ("\ufeffOur counts\n\nbird;%\nBlue_Jay;12,5%\nNA;37,5%\nTotal;50%\n", "p.csv"),
        (",count\nBlue_Jay,1\nNA,3\n", "p.csv"),
        ("Blue_Jay\t1\nNA\t3\n", "p.txt"),
        ('\ufeff{"NA": 3, "blue jay": 1.0}', "p.json"),
    ],
)
def test_every_form_gives_the_same_shares(write, small, text, name):
    assert read_shares(str(write(text, name)), small) == {"Blue_Jay": 0.25, "NA": 0.75}


def test_seen_classes_may_be_listed_too(write, small):
    shares = read_shares(str(write("ant,4\nbee,0\nBlue_Jay,1\nNA,3\n")), small)
    assert shares == {"ant": 0.5, "bee": 0, "Blue_Jay": 0.125, "NA": 0.375}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Blue_Jay,1\n", "lacks 'NA'"),
        ("ant,1\nBlue_Jay,1\nNA,1\n", "lacks 'bee'"),
        ("Blue_Jy,1\nNA,1\n", "Did you mean 'Blue_Jay'"),
        ("Blue_Jay,-1\nNA,2\n", "must be 0 or more"),
        ("Blue_Jay,0\nNA,0\n", "share of 0"),
        ("class,a,b\nBlue_Jay,1,1\nNA,1,1\n", "needs two columns"),
        ('{"NA": 1, "NA": 2, "Blue_Jay": 1}', "listed 2 times"),
        ('{"NA": NaN, "Blue_Jay": 1}', "must be 0 or more"),
        ('{"NA": true}', "must be a number"),
        ("{}", "lacks"),
        ('{"NA": 1,', "can't be read as .json"),
    ],
)
def test_a_fault_is_named(write, small, text, message):
    with pytest.raises(InputError, match=message):
        read_shares(str(write(text, "p.json" if text[0] == "{" else "p.csv")), small)


def test_a_misspelt_prior_is_not_taken_for_a_missing_file(small):
    with pytest.raises(InputError, match="Did you mean 'uniform'"):
        read_shares("unifrom", small)
