"""Measuring the error of each method, and recommending one."""
