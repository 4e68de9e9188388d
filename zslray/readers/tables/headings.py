"""What headings say of their columns. Each pattern takes a folded heading."""

import re

from zslray.data.names import fold

IDS = ("sample", "sample id", "id", "file", "filename", "path", "index", "unnamed: 0")
OWN_ID = re.compile(r"(.+ )?(id|uuid|guid)|id .+")
FOLDER = re.compile(r"(.+ )?((sub ?)?(folder|dir|directory)( name)?|path)|(rel|relative)path")
TRUE = re.compile(r"(.+ )?(true|truth|groundtruth|gt|gold|actual|correct(ed)?)( (label|class)\w*)?")
_THING = r"(class|label|category|species|target|sample|row|item|serial)"
NUMBER = re.compile(
    rf"({_THING}\W?)?(#|№|n°|id|idx|index|no|nr|num|number|code|key|)\W*|.+[ .-](id|idx)|unnamed: 0"
)
KEY = re.compile(rf"{NUMBER.pattern}|.+ (#|no|nr|num|number|code|key)\.?")
"""A heading that ids may have, and so may other numbers."""
DESCRIPTION = re.compile(
    r"(.+ )?(description|desc|text|caption|definition|sentence|prompt|gloss)s?( ?\d+)?"
)
TEXT = re.compile(
    rf"{DESCRIPTION.pattern}|(.+ )?(body|message|subject|title|content|review|document|abstract)"
)
NOTE = re.compile(
    r"(remark|note|comment|memo|source|reference|url|read ?me|legend|info|about|to ?do"
    r"|(be|an)merkung(en)?|hinweise?)s?( ?\(.*)?"
)
PARTS = dict.fromkeys(("train", "training", "trainval", "seen"), "train")
PARTS |= dict.fromkeys(("val", "valid", "validation", "dev"), "val")
PARTS |= dict.fromkeys(("test", "testing", "holdout", "heldout", "eval", "unseen"), "test")
SPLIT = re.compile(r"((data(set)?|train test) )?(split|subset|set|partition)")
FLAG = re.compile(
    rf"((is|in|for) ?)?({'|'.join(PARTS)}|h[eo]ld out)( (set|split|data|image|img|sample|flag))?"
)
DOUBTFUL_FLAG = re.compile(r"(is ?)?valid|train(ing)?|test(ing)?|val|dev|eval")
DATED = re.compile(r"(.+ )?(date|datetime|timestamp)")
FOLD = re.compile(r"(.+ )?k?folds?( (id|idx|index|no|number))?|cv")
SUMMARY = re.compile(
    r"(grand )?(totals?|sum|summe|(ins)?gesamt|(over)?all|average|avg|mean|mittelwert|moyenne):?"
)
ATTRIBUTE = re.compile(r"(attr(ibute)?|feature|trait|predicate|propert(y|ie)|variable)s?( name)?")
COMMON_NAME = re.compile(r"(primary )?(common|com|english|display|vernacular) ?name")
OF_CLASSES = re.compile(
    rf"(\W*(class(es)?|labels?|categor(y|ies)|species|names?|descriptions?|id|idx|index))+\W*"
    rf"|{COMMON_NAME.pattern}|(number|no)\W+(name|class)"
)
OF_SAMPLES = re.compile(
    rf"(?!(\S+ ){{2}})({TEXT.pattern}|(.+ )?(review|message|comment|note|tweet|feedback|question)s?"
    rf"|(image|picture|photo|img|file)s?( ?(name|path))?|label|class|{'|'.join(IDS)}|.+ id)"
)
"""One or two words that show a row of a table of texts or pictures to be its header."""


def spaced(heading: str) -> str:
    """Folded, and with the words of `mediaID`, `media-id` or `media.id` apart."""
    return fold(re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=\w)[-.](?=\w)", " ", heading))
