"""The choice factorization: which item does a user turn to next?

    score of item j = V_j . query,   query = network(memories of the V of the user's history)

One table V serves for the history and for what is scored; its last column is the item's bias. The
memories are running sums that fade at four rates, so folding a user in is one pass over their
history. Training maximises the softmax likelihood of each next item among sampled others.
"""
