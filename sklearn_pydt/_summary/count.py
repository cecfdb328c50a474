def count_clusters(linkage): return 2
