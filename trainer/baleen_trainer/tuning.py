"""Every tuned constant of the learner, each with its reason. `bench.scoreboard` measures a change.

Points and odds are natural logarithms of odds. A spread is how far a weight is expected to lie from
its prior, as the standard deviation of a normal distribution.
"""

# The evidence

# A shipped message counts for this much beside one of the site's: the most at a new site, and less
# as its mail grows past GENERAL_FADES_FROM messages, since other people's mail blurs its ranking.
# The least keeps it from forgetting the kinds of wanted mail that it lacks.
GENERAL_WEIGHT = 0.2, 0.5
GENERAL_FADES_FROM = 150
# Passes of the large-margin learner. More change the ranking by less than chance does.
EPOCHS = 6
# Messages of each class that every word is taken to have been in, so that none is infinitely sure.
SMOOTHING = 0.07
# A word's log ratio is raised to this power, so that a few telling words outweigh many bland ones.
SHARPNESS = 3
# The mass of a few telling words, which keeps a very short message near even odds.
BALANCE_FLOOR = 100.0
# With no ham beside it, spam would teach that the site's language and its own names are spam. So
# all the spam together weighs at most this many times the ham, plus one.
SPAM_FOR_EACH_HAM = 5.0

# The regression

# Where the weight of a site's own words starts. The general model can't know it.
WORDS_PRIOR = 2.0
# The text is what a site's own mail says most about, so its weights may move far.
TEXT_SPREAD = 2.0
# A header tells the site's usual mail from all other mail, wanted or not, so it is trusted less.
HEADER_SPREAD = 1.0
# What a fact about the sender means changes little from one site to another.
FACT_SPREAD = 0.6
# For each standard deviation of any other column. Good evidence leaves few mistakes to learn from.
COLUMN_SPREAD = 0.3
BIAS_SPREAD = 1.0
# The quantile at which those other columns are clipped, so that repeating a word gains little.
CLIP_QUANTILE = 0.99
# No one fact decides, so that a hijacked known domain, or one odd habit, moves only a few points.
MOST_POINTS = 2.5
# The shipped wanted mail weighs as much as this many messages in a site's regression, which so
# learns not to rely on evidence that would junk it.
GENERAL_HAM = 100.0
# The guard against padding needs these odds more than the model does, e^3 being about 20. So by
# the rule for the threshold, it spends a twentieth of the budget.
GUARD_HANDICAP = 3.0
# Below the threshold the guard has nothing to say, and its odds fall this many times as fast.
GUARD_FALL = 4.0

# The search for the mask

# What a false positive costs beside a miss. It moves the search's attention up to the threshold.
FALSE_POSITIVE_COST = 4.0
# The loss of a few mistakes. Gains smaller than this are noise, however clean the mail is.
LOSS_FLOOR = 5.0

# Labels

# The chance that a person puts a message in the wrong place, unless the mail shows it to be more.
LABEL_ERROR_RATE = 0.01
# However diligent the users seem, this share of Baleen's mistakes is taken to go unreported.
LEAST_UNREPORTED = 0.1
# Added to the close calls that were seen, so that one reported miss doesn't show diligence.
FEW_CLOSE_CALLS = 3
# Mail that only Baleen's own verdict labels teaches nothing once that is this likely to be wrong.
MOST_DOUBT = 0.1
# Mail that Baleen filed in Junk is learned only when its owner has had time to rescue it.
GRACE_DAYS = 7
# For each label, one user of several gives at most this many reports, or this share of the class
# if that is more, so that nobody can wreck the model for the others.
REPORTS_EACH = 30
REPORTS_SHARE = 0.02
# So many messages kept from a sender, or reported from one list, show that it is regular mail.
REGULAR_MAIL = 3

# The threshold

# With honest odds, the share of ham that outscores odds of N to 1 is about this over N.
DOUBTFUL_SHARE = 0.03
# How sure the site's ham must make us that the budget is exceeded, before the threshold rises.
SHOWN_EXCEEDED = 0.8
# The threshold also rises until no more than this share of the shipped wanted mail is flagged,
# each kind being judged as if it were new.
GENERAL_BUDGET = 0.05

# Promotion

# A successor is plainly worse if it loses this share of the spam, beyond what chance explains.
PLAIN_LOSS = 0.05
STANDARD_ERRORS = 2
# What it may lose of the catch to bring the false positives back within the budget.
LOSS_FOR_THE_BUDGET = 0.5
# With less of either class, a model is still mostly the starter, and is called young.
ENOUGH_HAM, ENOUGH_SPAM = 50, 10
# A model whose 1-AUC on sorted mail is this far beyond chance's 0.5 has the classes the other way.
SWAPPED_RANKING_ERROR = 0.75
