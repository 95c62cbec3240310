name: mit_movie_eng
