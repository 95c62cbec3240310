# Model-written. <name> is filled with a value of that slot.
slots:
  place:
    train: [Berlin, Sydney, Mumbai, Portland, San Francisco, Glasgow, Mexico City, Lagos, Boston, Zürich, Tel Aviv, Kyoto]
    test: [Bergen, Santiago, Kansas City, Kraków]
  date:
    train: [today, tomorrow, tonight, this afternoon, this weekend, next week, Saturday, tomorrow morning, Tuesday]
    test: [this morning, next weekend, tomorrow afternoon, Thursday]
  condition:
    train: [rain, snow, hail, be windy, be sunny, be cloudy, freeze]
    test: [be foggy, drizzle, be stormy]
  unit:
    train: [Celsius, Fahrenheit]
    test: [centigrade, Kelvin]
intents:
  get_forecast:
    train:
      - What's the weather in <place>?
      - weather forecast for <date>
      - How is the weather in <place> <date>?
      - give me the forecast for <place>
      - what will the weather be like <date>
      - Show me the <place> forecast for <date>
      - I need the weather report for <place>, please
    test:
      - What's the forecast in <place> for <date>?
      - show me the weather report for <date>
  check_condition:
    train:
      - Will it <condition> <date>?
      - is it going to <condition> in <place>
      - Will it <condition> in <place> <date>?
      - do you think it will <condition> <date>
      - Do I need an umbrella in <place>?
      - tell me if it might <condition> in <place>
    test:
      - Is it going to <condition> <date>?
      - do you think it might <condition> in <place>
      - Do I need an umbrella <date>?
  get_temperature:
    train:
      - How cold is it in <place>?
      - what is the temperature in <place> in <unit>
      - How hot will it get <date>?
      - temperature for <date> in <unit>, please
      - how many degrees is it in <place>
      - Tell me the temperature in <place> <date>
    test:
      - How cold will it get in <place> <date>?
      - how many degrees <unit> will it be in <place>
