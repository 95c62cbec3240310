name: mit_restaurant
