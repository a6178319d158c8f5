"""Every setting of the search, with its reason. None affects whether a bound is true."""


class Finals:
    """Which candidates get a thorough budget, and a turn at the checker."""

    LARGE = 2000  # nonzeros, from which a budget and a proof are slow, and a near miss matters little
    REFINED, REFINED_IF_LARGE = 4, 2  # of each effort's best
    WORTH_REFINING = 1.15  # times the best size: a thorough budget gains less than this on a quick one
    WELL_BEATEN = 1.25  # no forecast overstates a size by this much, so such an effort needs no turn
    TURNS = 3  # once one is accepted, since rounding may cost it more than it costs the next
    MOST_TURNS = 8  # while none is
    TURNS_IF_LARGE = 2  # for float32, with float64 to fall back on
    HOPELESS = 5  # times the tolerance: after such a bound in float32, no other candidate will do either
    HOPELESS_BY_PARTS = 100  # forms of a formula differ far more in their rounding
    FLOAT32_PREMIUM = 1.25  # how much larger a float32 network may be and still be preferred
    FORECAST_MARGIN = 1.02  # float64 may itself come out a little above its forecast

    # After a proof that misses the tolerance, the squares get less of it, and the budget runs again.
    MOST_BUDGETS = 6
    AIM = 0.995  # of the tolerance
    FLOAT64_ROUNDS = 1e-10  # the accuracy from which rounding matters in float64 too
    ROUNDING_GROWTH = 1.08  # longer lanes round more
    LEAST_CUT = 0.99  # or the same plan might come back
    MARGIN_IF_LARGE = 0.96  # a large network loses little by it, and takes long to prove again
    SQUARES_GIVE = 0.3  # of their own error; past that, finer splines are the cheaper way
    MUCH_ROUNDING = (0.35, 6)  # of the tolerance: where it pays, and suffices, to split long sums
    LONG_SUM = 200  # terms, from which they are split in float32 without a first try
    SLOW_PROOF, LEAST_GUESSED = 20_000, 0.15  # nonzeros; and the least room that a guess at rounding leaves
    TIGHTEST = 0.1  # the least factor on a spline's error in one step
    LEAST_ROOM = 0.02  # of the first allowance, below which it gives up


class Splines:
    MOST_KNOTS = 1500  # in one spline; the checker's work is quadratic in them
    POINTS_PER_PIECE = 20  # of a broken line's corridor
    BETWEEN_POINTS = 0.994  # of the tolerance, so that the error stays within it between the samples too
    FEW_PIECES = 60  # up to here one knot is worth a second try
    STARTS = 3  # flat places from which a short broken line is tried
    FLAT_END = 0.01  # of the steepest slope: such an end is a better start than any turning point
    STEEPEST = 20  # times the range over the width: past this, a line that starts anywhere rounds too much
    FURTHEST_ZERO = 4  # widths away: a knot that is further from its range would round too much
    TIGHTEST, BISECTIONS = 0.7, 3  # the search for the least error that the same number of knots allows

    SHARE = 0.8  # of the tolerance that a quadratic spline usually takes; the rest is for its lanes
    QUADRATIC_KNOT = 4.2  # nonzeros: its own two, one in g, and one in φ or ψ or both
    GATHERED_LANE = 5  # nonzeros, besides its levels
    LONGEST_PIECE = 2.0  # in estimated pieces, so that the samples of one cannot step over a feature
    END_WITHIN = 0.005  # of a piece's length
    FAINT_BULGE = 0.02  # of the tolerance: such a piece is left straight, which may spare a lane
    INNER_ANCHOR = 4  # how many times less rounding an anchor between the ends must bring, for its extra knot


class Separable:
    """Splines for the terms in one variable of a polynomial in several."""

    DEGREES = (2, 3, 5)  # from which a variable's terms are taken out: all that are curved, or only the high
    MOST_PARTS, LONGEST_REST = 64, 40  # curves, and terms that are left to squares
    REST_SHARE = 1 / 3  # of the tolerance, when programs for those terms are compared
    SHARES, SHARES_ALONE = (0.55, 0.7, 0.85), (0.99, 0.9, 0.75, 0.55)  # the rest is for lanes and rounding
    FLOAT32 = 1e-5  # the accuracy down to which room is left for float32's rounding
    HOPE = 0.85  # on an estimate, before it rules a candidate out
    LARGEST = {2: 700, 3: 280}  # noqa: RUF012  # nonzeros, by order: an expansion's time is cubic in a square's knots


class Folds:
    SIZE, SIGN = 6, 8  # nonzeros: for |x - c|, and for giving an odd function its sign back
    FEWEST_SPARED, LEAST_SHARE = 1.5, 0.1  # of the straight pieces, in number and as a share
    ODD_WORTH, BETTER = 0.8, 1.05  # on what an odd fold spares, and what a later guess must spare to be tried
    GUESSES = 2  # changes of sign nearest the middle, for each kind of symmetry
    SAMPLES, STEPS, STEP = 48, 5, 1e-5  # of the refinement of a centre, with the step of its differences
    MISMATCH = 0.05  # of the tolerance, between the two sides
    AT_ZERO = 1e-9  # of the range: such a centre is taken for zero, where its knots may need no bias
    NEAREST = 1e-12  # of the range: the grid's first point beside the centre
    MARGIN = 0.05  # beyond the steepest and the flattest chord from the centre


class Cubics:
    KNOT, LANES = 3.5, 85  # the fewest nonzeros seen: for each piece, and for the rest
    MOST_PIECES = 45  # with more, the fit is slow and seldom settles
    BY_THIRD = 0.2  # more pieces, spread as a quadratic's: g has to follow the third derivative too
    SPACINGS, ACROSS = 2, 17  # rough fits that space the knots, and points at which a piece's error is read
    PIECE_ERROR = 0.6  # of the tolerance, in a rough fit. With more, many real fits fail
    SPLIT = (0.67, 2)  # the fewest and most pieces that one may become, since its error says only so much
    # Shares of the pieces, with leans. Two squares nearly always fit; one is smaller, where it does.
    GUESSES = ((1, 0), (1, 0.03), (1.15, 0.03), (1.15, -0.1), (0.9, 0.1))
    FAINT = 1e-12  # a weight that exists, and does nothing yet
    DEPTH = 15  # of the two generations, at a tolerance where they win


class Series:
    """Polynomials that stand in for smooth curves."""

    POINTS, HIGHEST = 96, 40  # of the interpolation, and the degree past which a spline is always better
    SHARE = 0.03  # of the tolerance: the search drops more terms by itself
    HOPE = 0.7  # on the size that the fewest squares would have at the full accuracy
    FIT_GAINS = 0.6  # the least share of an algebraic program's size that a fit has been seen to reach


class Formulas:
    LARGEST_CURVE = 1500  # nodes; its table takes a time that grows with them
    CURVE_STEPS = 2  # a curve costs about as much as a product's two squares
    LONGEST_REGROUPED, MOST_REGROUPED = 1000, 200  # nodes as written, and terms when multiplied out
    MOST_GROUPS, REGROUPING_WORK = 4, 50_000  # values whose every order is tried, and terms visited in all
    FLOOR_SHARE = 0.03  # of the tolerance, for a^b where a is below its floor

    # Ranges.
    BOXES_PER_INPUT, BOX_WORK = 256, 1_000_000  # and the most nodes times boxes
    MOST_CUT_INPUTS = 16  # with more, a few thousand boxes cannot even halve each side
    SAMPLING_WORK, CLIMBING_ROUNDS = 2e6, 8
    RELATIVE = 0.15  # a change by a factor of e counts as much as this share of the range
    FAINTEST = 1e-7  # of a value's range, below which its relative changes are ignored
    FIRST_SLACK = 1e-5  # of a curve's size, for the tables from which the first ranges are read
    LONGEST_CLAIMED = 400  # nodes; a claim's proof evaluates the formula on hundreds of boxes
    CLAIM_MARGIN, CALM = 0.02, 0.05  # the most that a claim adds to the operand's range, and to the curve's
    CLAIM_WORK = 5000  # operations on intervals, for a claim that only tightens a range
    LOOSE = 1.5  # times the curve's true range, from which a claim is worth its proof

    # Curves.
    POINTS_PER_CELL, LEAST_POINTS = 12, 400  # of a curve's grid, which follows its table
    KINK_WIDTH = 1e-4  # a table's cell that is this narrow and has no series holds a kink
    LOOSEST = 0.005  # of a curve's range, so that errors stay small enough to add up linearly
    SLACK = 0.002  # of a curve's least tolerance, for its proof
    FLOAT32_ROOM = 0.98  # of the tolerance; splines round more than the first guess allows
    TURN = 9  # nonzeros in one rotation of a norm

    # Candidates.
    DIVISIONS, RUNNER_UP = 3, 1.25  # forms of the formula that are built, if this near the best estimate
    FEW_CURVES = 6  # up to here, several tastes are tried, and squares are searched for
    LARGEST_SPLINE = 1000  # nonzeros, past which squares are tried at any effort: they are quicker to prove
    PLACES = 3  # options that are built for a formula's only curve
    # Nonzeros that a layer of a curve costs in carriers: none of its own, a few, and ever more.
    LAYER_PRICES_ALONE, LAYER_PRICES, LAYER_PRICES_IF_LIMITED = (0.3,), (0.5, 3), (10, 40, 1e6)
    LAYER_PRICE_IF_MANY = 1

    STAND_IN_SHARE = 0.04  # of the tolerance, for the series in a formula that is taken as a whole
    MOST_WHOLE_TERMS = 800  # past this, the parts always win
    WHOLE_FINALISTS = 2


class Structure:
    """Finding a polynomial's compact form."""

    LONGEST = 200_000  # nodes, or about 50,000 terms: past this the search would double the compile's time
    LONGEST_WRITTEN = 12_000  # nodes, of a polynomial that may still be short enough for a search of its own
    LONGEST_BY_PARTS = 3000  # nodes
    SHORTER = 4  # times, that a polynomial in one variable must be as written, as a high power is
    BASIS_WORK = 1e8  # enough for a degree of 1,000
    TAIL = 0.01  # of the tolerance, in the terms that are dropped at once
    NOISE = 0.1  # of the tolerance, in what the forms leave out, as when coefficients have few digits
    FINEST = 3e-7  # of the largest singular value: the least that their squares can resolve
    FAINT = 1e-9  # of a form's largest weight: any smaller is taken for rounding
    SPARSE = 2  # terms for each variable, up to which no other forms can be better
    GAIN = 0.7  # on the estimate of size, that other forms must bring if they are no fewer
    TERM = 2  # nonzeros that a term costs, for each factor of e in its accuracy
    MOST_TURNED, MOST_FACTORS = 6000, 20  # terms and forms, up to which other forms are tried
    HESSIANS = 8  # three would do, with exact numbers
    NULL = 3e-5  # of the largest singular value: above the noise of six digits, and below a faint summand
    REWEIGHTINGS = 40  # of the least squares that leave a linear row with few weights
    MOST_BLOCKS, FINALISTS = 24, 3


class Algebra:
    """Which orders of multiplication are worth building."""

    DROPPED = (0.02, 0.3, 0.9)  # of the tolerance, in small terms. Their sum overstates the loss
    DROPPED_IF_LARGE = (0.02, 0.1, 0.25, 0.5)  # where that sum is what the proof charges
    ELASTICITY = 0.15  # a large network grows by this power of its squares' accuracy
    LONGEST_WHOLE = 60  # terms; a longer series always gains by dropping more than the least share
    FEW_TERMS = 400  # past this, trees and Horner's rule are slow to build and never win
    MID_SIZE = 100  # terms, from which a proof along the schedule may be the tighter, and is the faster
    HIGHEST_MONOMIAL = 16  # past this degree the monomial basis is too ill conditioned to be of use
    SHARING_NODES, SHARING_NODES_PER_OUTPUT = 200, 20  # up to here, leaning on plain squares is tried too
    UNCENTRED_WORK = 1e5  # only a short polynomial gains by keeping its own origin
    UNCENTRED_GAIN = 1.5  # how many times fewer terms it must have there
    LONGEST_WRITTEN = 20_000  # nodes; past this the written form is used only if nothing else can be
    HOPELESS_TERMS = 4  # times the best size: a polynomial with so many large terms has a better form
    LEAST_PRODUCT = 5  # nonzeros, to tell when the written form cannot win


class Work:
    """The fit counts its work in units of about a microsecond, so that no result depends on the clock."""

    CALL = 1.5  # one numpy call on a small array
    CELL = 1 / 700  # one entry of an elementwise operation
    PRODUCT = 1 / 18_000  # one multiply-add of a matrix product
    RANKING, RANKING_ROW = 8000, 600  # the forecast of a candidate, and of each of its forms
    PATIENCE, MOST_PATIENCE = 480e3, 8e6  # without a gain, for each square but one: runs grow with them
    PATIENCES = 2.5  # in all, however often there is a gain
    MOST = 16e6  # keeps the slowest compile well under half a minute
    GUESSES = 1.3e6  # for a curve's cubic splines: about four runs
    LEAST_RUNS = 4  # fewer say too little of the search's chances
    LAST_RUN = 0.7  # the share of a usual run's work that must be left for another to start
    OVERTIME = 1.15  # pruning may pass the deadline, since it is what makes the run's work pay


class Fit:
    """What is fitted, and what comes of a run. Sizes are multiples of the best size so far."""

    MOST_INPUTS = MOST_OUTPUTS = 24  # past these, one run takes more than all the work
    MOST_UNKNOWNS = 600  # a step's work is cubic in them
    MOST_TERMS, MOST_GENERATIONS = 13_000, 7  # of a fitted program, which the proof has to expand
    NEGLIGIBLE = 0.5  # of eps: the smallest terms, up to this sum, do not count as terms
    FLOAT32 = 1e-4  # of the range: at a coarser tolerance, the network is likely to be in float32
    PARENTS, WORST_PARENT = 4, 1.12  # runs start from the best few, since a worse one seldom catches up
    MOST_GAIN = 0.55  # the least share of an algebraic program's size that a fit has been seen to reach
    HOPELESS = 1.5  # no fit makes up for a parent this large
    GIVE_UP = 1.12  # a run that is heading for this size must drop a square, or stop
    WORTH_PRUNING, WORTH_RANKING = 1.4, 1.05  # what pruning may gain, and how far off an estimate may be
    PROGRESS = 0.99  # a smaller gain does not renew the search's patience


class FitStarts:
    """Where a run begins. With few terms there are many runs; with many terms, each has to succeed."""

    CHANCES = (0.3, 0.2, 0.28, 0.22)  # afresh like the parent, or by the terms; with a square less; shaken
    MANY_TERMS, FINE = 60, 1e-5  # at a finer share of the range, a fit must match the terms one by one
    SPARSITY, SPARSITY_IF_MANY = 0.1, 0.5  # a low one finds more fits, and a high one sheds more squares
    LOOSEST, SPAN = 1 / 30, 3000  # of the outputs' spread, past which no square pays; and over the tightest
    FRESH, FRESH_IF_MANY = (0.0, 0.35), (0.3, 0.5)  # tightness: loose starts go far, but lose faint terms
    CHANGED = (0.2, 0.9)  # a changed parent has less far to go
    ROUGH_TOLERANCE = 3  # the second and last of a rough fit
    GUESS_TOLERANCE = 20  # in eps: a spline's knots move freely there, and it keeps all its squares
    SHAKE = (0.05, 0.7)  # of each form's spread: from the same valley to the next one
    SHAKEN_UNKNOWNS = 150  # a changed parent gets spare weights to move with, while they are cheap
    SQUARES, UNKNOWNS_PER_TERM = (1.04, 1.95), 3.3  # times √terms, since n squares have about n²/2 weights
    SPARE, SHALLOWER = 0.25, 0.5  # spare squares smooth the way; and the chance to drop a spare generation
    PRODUCTS = 0.5  # the chance that the last generation of a fine fit begins as products
    OFF_CENTRE, OUTPUT_WEIGHT = 0.3, 0.05  # a random square is nearly centred, and faint in the outputs
    POINTS = 300  # enough to scale a random form


class FitSamples:
    POINTS = (1000, 800, 2000)  # evenly spread, and as many again at random, in one, two and more inputs
    STRETCH = 0.03  # for each input, so that more of the even points lie on faces, where errors peak
    PER_UNKNOWN, SPARE = 2.2, 30  # training points: with fewer, the error between them is far larger
    HUNTERS, HUNTING_GROUND, CLIMBS = 12, 100, 3  # so many of the worst points climb for so many rounds
    NEGLIGIBLE = 0.03  # of eps: an error that is not worth hunting or evening out
    STRESS, STRESS_FLOOR = 0.4, 0.3  # Lawson's reweighting, damped so that it does not swing
    EMPHASIS = (0.1, 2.0, 30.0)  # a point's least, a newcomer's, and the most
    JOINING, JOINED = 1 / 12, 0.3  # of the training points: the worst others join them, at once and in all
    JOINING_ERROR = 0.8  # of the worst error in training, from which a point is worth it


class FitCost:
    """The stand-ins for size, in nonzeros."""

    # These four were fitted to the ranking's counts, which they match within about 3%.
    LEVEL, LANE_ENDS = 5.75, 4.5  # a level makes a lane four times as accurate; its first and last cost less
    WEIGHT, CARRIER = 1.7, 1.35  # a weight in a form; and one layer of carrying a value
    PEAKS = 3  # how much more a lane's greatest range and sensitivity demand than their fourth moments do
    ROUNDINGS = 40  # of a one-piece lane's error, for each value: within three times of the checker's count
    USUAL_ROOM, LEAST_ROOM = 0.5, 0.1  # of eps, for lanes; and of that, before float64 would be taken
    ERROR = (70, 150)  # for each square, of a mean squared error of eps². Past two inputs, peaks are higher
    SPARE_SQUARES = 2  # so that a program with few squares still keeps within eps
    KNEE = 0.05  # a weight of about this share of its row costs half of what a large one does
    ROUNDED = 3e-4  # below this share, a weight's cost is rounded off, to keep its curvature finite


class FitSteps:
    TRIES, RAISE = 7, 4  # the damping rises by this at each failure, and falls by it after an easy step
    LOWER = 2  # it falls by this after a step that took several corrections
    CURVATURE = 2.0  # the damping that best stands for the lanes' curvature, which the Hessian leaves out
    LEAST_DAMPING = 0.3  # with much less than that, steps overshoot
    FIRST_DAMPING = 1 / 20  # for each nonzero that the error costs: far from a fit, steps must be short
    CORRECTIONS, CONVERGING = 8, 0.9  # each is far cheaper than a step, and must leave less than this share
    SURPRISE = 0.5  # the share of a step's gain that it may lose to error without a correction
    HOPELESS = 30  # nonzeros of new error, which no step makes up for
    ENOUGH, ENOUGH_OF_ERROR = 0.1, 0.003  # a step is slow if it gains fewer nonzeros than these two together
    KNOT_REACH = 2  # times the gap to the next knot: a move that counts as a whole step
    RIDGE = 1e-3  # keeps the step's length positive where two values are alike
    FAINT = 0.1  # of a square's share of the tolerance: the least sensitivity that scales a step


class FitRounds:
    """A round is a few steps, and then a change of structure or tolerance. Errors are root mean squares."""

    MOST, STEPS = 80, 8
    PATIENCE = 3  # rounds at one tolerance, before a fit that still creeps is taken as it is
    MOST_NEAR_A_FIT = 5  # and before one that still misses its worst points counts as calm
    CALM, CALM_PER_SQUARE, CALM_OF_ERROR = 1.5, 0.2, 0.03  # a round that gains less than their sum is calm
    CALM_OF_COST = 0.2  # and, once patience is out, one that gains less than this share
    WORTH_JUDGING = 0.4  # of eps: with a larger error, the worst point is sure to miss
    GOOD_MISS, LARGEST_MISS = 0.6, 0.7  # of eps: settling ends at the first, and lanes need the rest
    SLACK, DEAD_END = 0.1, 1.5  # of the tolerance: errors at which it tightens, and at which nothing helps
    TIGHTEN, NEARLY_EPS = (3, 30), 2  # the least and greatest factor by which it falls; and its last stop
    SQUEEZE, TIGHTEST = 1.4, 0.2  # it falls below eps, slowly, while the worst point still misses
    WEIGHTS_KEPT, WEIGHTS_PER_SQUARE = 0.4, 4  # together, about the fewest nonzeros that pruning leaves them


class FitGrowth:
    WORTH_A_LANE = 0.8  # of a lane's cost: a cheaper error neither gets a new square nor needs all it has
    EXACT = 0.3  # nonzeros of error, below which new weights would only have to be pruned again
    PROMISE, PAYOFF = 15, 2  # the nonzeros that a new square must promise, and then save
    OF_BEST = 0.1  # a square that promises less than this share of the best is left for a later round
    SQUARES, WEIGHTS, LEAST_WEIGHTS = 1 / 6, 1 / 4, 20  # the shares by which a round may add to them
    READERS = 16  # the forms that most want to change, for which new squares are sought
    LEAST_NEW = 1e-3  # the share of a new square that counts as unlike all that the weights can do
    LEAST_ENERGY = 1e-8  # a fainter combination of values would take huge weights to read


class FitPruning:
    VANISHED = 2e-3  # of its row: a weight this small goes, unless the error would feel it
    RIDGE = 1e-6  # keeps a dropped square's stand-in finite where values are alike
    FAINT = 0.03  # a lane's pieces, squared, below which a line will do
    SHRINKINGS, SHRINKING_STEPS = 2, 12  # with weights charged in full, which sheds squares too
    BATCH, FAILURES = 3, 3  # cut one weight in so many, and stop when single cuts have failed so often
    LEAST_BATCH = 0.015  # of the weights: a smaller cut counts as a single one
    SURE, GAMBLE = 0.5, -4  # the saving that a cut must promise: in a batch, and alone
    REPAIR_STEPS, REPAIR_SPARSITY = 6, 0.5  # after a cut. It keeps shrinking weights on their way
    HOPE, NEAR = 0.12, 1.02  # what all cuts gain at most, 99 times in 100; and a size that may still win
    MISSES = (0.1, 0.8)  # of eps: between these, the worst error says what the error should cost
    BALANCING = 0.2  # the power on that price: a half would go the whole way, and overshoot
    MENDINGS, MENDING_STEPS = 2, 3  # the worst error falls by about a third in each
    POLISHES = 3  # rounds that trade error for lanes
