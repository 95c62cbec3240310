name: mit_movie_trivia
