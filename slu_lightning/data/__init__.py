"""Files and public corpora to labelled utterances, by domain and split."""
