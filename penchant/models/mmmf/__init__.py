"""Fast maximum-margin matrix factorization (Rennie and Srebro, 2005).

User i has factors U_i, a bias, and a threshold between each two rating levels; item j has factors
V_j and a bias. The score is U_i . V_j plus both biases. Each user and item also has a prior mean M,
which is its features times some weights W. Training minimises

    the sum over ratings of one of the `losses`
    + lambda / 2 * sum over users and items of  sqrt(count + 50) * (|factors - M|^2 + 0.06 |M|^2)
    + a ridge on W
    + lambda * sparsity * sum over items of |V_j|_1

plus penalties that hold biases and thresholds near their own prior means. Without features or
sparsity, the second line's minimum over all ways to factor U V' is a weighted trace norm. So the
problem is convex, lambda sets the capacity, and the rank only has to be large enough.
"""
