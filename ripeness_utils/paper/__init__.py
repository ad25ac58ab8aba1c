"""The mango method of Wu, Tung and Hsu (2020): its networks, checks and figures."""
