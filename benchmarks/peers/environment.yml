channels: [conda-forge]
dependencies: [cmdstan=2.39, r-base=4.4, r-dlnm, r-gnm, r-jsonlite, r-mgcv, r-survival]
