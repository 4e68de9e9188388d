"""What headings say of their columns. Each pattern takes a folded heading."""

import re

IDS = ("sample", "sample id", "id", "file", "filename", "path", "index", "unnamed: 0")
_THING = r"(class|label|category|species|target|sample|row|item|serial)"
NUMBER = re.compile(
    rf"({_THING}\W?)?(#|№|n°|id|idx|index|no|nr|num|number|code|key|)\W*|.+[ .-](id|idx)|unnamed: 0"
)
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
SPLIT = re.compile(r"(is )?(split|subset|set|fold|partition|(un)?seen|train|test)")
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
