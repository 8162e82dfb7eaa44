"""Fast maximum-margin matrix factorization (Rennie and Srebro, 2005).

User i has factors U_i and a threshold theta_ir between each two rating levels; item j has factors
V_j and a bias b_j. With the score x = U_i . V_j + b_j, and T = +1 where the rating lies above
threshold r and -1 where it lies below, training minimises

    sum over ratings and thresholds of  log(1 + exp(-T (x - theta_ir)))
    + lambda / 2 * sum over rows of  sqrt(count + 50) * sum over columns f of  w_f * factor_f^2

plus penalties that hold biases near zero and thresholds near the usual ones. Over all ways to
factor U V', the second line's minimum is a weighted trace norm. So lambda sets the capacity, and
the rank only has to be large enough.

The margin loss is the logistic one, which makes sigmoid(x - theta_ir) the probability of a rating
above r with no calibration step.
"""
